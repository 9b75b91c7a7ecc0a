// Package lease is what a client knows of its session: the state, and for how
// long the server cannot have expired it. The fake and the adapter share it.
package lease

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"time"

	"github.com/go-zookeeper/zk"
)

// ErrLapsed is the cause of a lease that was not renewed in time.
var ErrLapsed = errors.New("zkclient: lease lapsed: the session may have expired")

// RenewalPath marks a Sync as a renewal. A server never looks the path up.
const RenewalPath = "/zksim-lease"

// Keeper has no lock or timer: its owner serialises calls, gives times as
// durations since an origin of its choice, and calls Lapse at the Deadline.
type Keeper struct {
	session     int64
	lastSession int64 // the latest that was not zero
	state       zk.State
	timeout     time.Duration
	closed      bool
	ids         uint64
	next        *change // nil until somebody listens

	deadline time.Duration
	term     *term // nil while no lease is open
}

// term is an unbroken stretch of trust, shared by the leases opened in it.
type term struct {
	ctx    context.Context
	end    context.CancelCauseFunc
	leases int
}

// Lease is one use of a term.
type Lease struct {
	Context context.Context
	cancel  context.CancelCauseFunc
	term    *term
}

// Renew notes that a write or Sync sent at the given time was answered.
func (k *Keeper) Renew(sent time.Duration) {
	k.deadline = max(k.deadline, sent+k.timeout*2/3)
}

// Deadline is when open leases lapse unless renewed.
func (k *Keeper) Deadline() time.Duration { return k.deadline }

// RenewedAt is when the latest renewal was sent.
func (k *Keeper) RenewedAt() time.Duration { return k.deadline - k.timeout*2/3 }

// RenewalDue is when the next should be sent.
func (k *Keeper) RenewalDue() time.Duration { return k.RenewedAt() + k.RenewalInterval() }

// RenewalInterval leaves nearly half the session timeout for an outage to pass unnoticed.
func (k *Keeper) RenewalInterval() time.Duration { return k.timeout / 5 }

// Held reports whether any lease is open.
func (k *Keeper) Held() bool { return k.term != nil }

// Open starts a lease on session, or returns one that has already ended.
func (k *Keeper) Open(session int64, now time.Duration) *Lease {
	if now >= k.deadline {
		k.Lapse()
	}
	switch {
	case k.closed:
		return ended(zk.ErrClosing)
	case session == 0 || session != k.session:
		return ended(zk.ErrSessionExpired)
	case now >= k.deadline:
		return ended(ErrLapsed)
	}
	if k.term == nil {
		k.term = new(term)
		k.term.ctx, k.term.end = context.WithCancelCause(context.Background())
	}
	k.term.leases++
	l := &Lease{term: k.term}
	l.Context, l.cancel = context.WithCancelCause(k.term.ctx)
	return l
}

func ended(cause error) *Lease {
	l := new(Lease)
	l.Context, l.cancel = context.WithCancelCause(context.Background())
	l.cancel(cause)
	return l
}

// Release ends l. It may be called more than once.
func (k *Keeper) Release(l *Lease, cause error) {
	l.cancel(cause)
	if l.term != nil && l.term == k.term {
		if k.term.leases--; k.term.leases == 0 {
			k.endTerm(cause)
		}
	}
	l.term = nil
}

// Lapse ends every open lease.
func (k *Keeper) Lapse() { k.endTerm(ErrLapsed) }

func (k *Keeper) endTerm(cause error) {
	if k.term != nil {
		k.term.end(cause)
		k.term = nil
	}
}

// UniqueID joins a session id, which no other client has, to a counter.
func (k *Keeper) UniqueID() string {
	k.ids++
	var id [16]byte
	binary.BigEndian.PutUint64(id[:], uint64(k.lastSession))
	binary.BigEndian.PutUint64(id[8:], k.ids)
	var text [32]byte
	hex.Encode(text[:], id[:])
	return string(text[:])
}

// Package lease is what a client knows of its session: the state, and for how
// long the ensemble cannot have expired it. It makes every decision to renew or
// lapse, for the fake and the adapter alike. docs/leases.md has the argument.
package lease

import (
	"context"
	"errors"
	"time"

	"github.com/go-zookeeper/zk"
)

// ErrLapsed is the cause of a lease that was not renewed in time.
var ErrLapsed = errors.New("zkclient: lease lapsed: the session may have expired")

// Keeper has no lock or timer. Its owner serialises calls, and gives times as
// durations since the origin. After each call the owner sends what
// NextHeartbeat asks for, and plans to call Advance at WakeAt.
type Keeper struct {
	sessionState
	origin time.Time

	proof   proof
	greeted int64 // the session of the latest handshake
	assumed bool  // see AssumeHeartbeats

	term   *term         // nil while no lease is open
	wanted chan struct{} // set from a refusal until a lease can be had
}

// NewKeeper returns the keeper of a client that has no session yet.
func NewKeeper(origin time.Time) Keeper { return Keeper{origin: origin, proof: newProof()} }

// deadline is when leases lapse unless more is proven.
func (k *Keeper) deadline() time.Duration { return k.proof.vouched + length(k.shortest) }

// Advance brings the leases up to now. It is the one place where they lapse,
// but for a holder that looks at its context before this is called.
func (k *Keeper) Advance(now time.Duration) {
	if k.term != nil && (now >= k.term.deadline() || k.term.ctx.Err() != nil) {
		k.endTerm(ErrLapsed)
	}
	if k.assumed {
		k.assumeUntil(now)
	}
	if now < k.deadline() {
		k.stopWanting()
	}
	switch {
	case k.term == nil:
	case k.assumed:
		k.term.setDeadline(k.assumedDeadline())
	default:
		k.term.setDeadline(k.deadline())
	}
}

// WakeAt is when Advance must next be called, or Never.
func (k *Keeper) WakeAt() time.Duration {
	switch {
	case k.term != nil:
		return k.term.deadline()
	case k.wanted != nil && k.assumed:
		return k.syncDue()
	}
	return Never
}

// Open starts a lease on session, or returns one that has already ended. If
// that is for want of proof, the heartbeats that give it become due.
func (k *Keeper) Open(session int64, now time.Duration) *Lease {
	k.Advance(now)
	defer k.Advance(now)
	switch {
	case k.closed:
		return endedLease(zk.ErrClosing)
	case session == 0 || session != k.session:
		return endedLease(zk.ErrSessionExpired)
	case now >= k.deadline():
		if k.wanted == nil {
			k.wanted = make(chan struct{})
		}
		return endedLease(ErrLapsed)
	}
	if k.term == nil {
		k.term = newTerm(k.origin, k.deadline())
	}
	return k.term.open()
}

// Wanted is nil unless Open has refused for want of proof. It is closed once a
// lease can be had, or the state has changed.
func (k *Keeper) Wanted() <-chan struct{} { return k.wanted }

// AwaitWanted waits for a channel from [Keeper.Wanted]. It needs no lock.
func AwaitWanted(ctx context.Context, wanted <-chan struct{}) error {
	if wanted == nil {
		return nil
	}
	select {
	case <-wanted:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (k *Keeper) stopWanting() {
	if k.wanted != nil {
		close(k.wanted)
		k.wanted = nil
	}
}

// Release ends l. It may be called more than once.
func (k *Keeper) Release(l *Lease, cause error, now time.Duration) {
	k.Advance(now)
	if l.release(cause) && l.term == k.term && k.term.leases == 0 {
		k.endTerm(context.Canceled)
	}
}

func (k *Keeper) endTerm(cause error) {
	if k.term != nil {
		k.term.end(cause)
		k.term = nil
	}
}

// SetSession ends the leases of any other session.
func (k *Keeper) SetSession(session int64) {
	if session != k.session {
		k.endTerm(zk.ErrSessionExpired)
		k.setSession(session)
	}
}

// Announce tells listeners of a new state.
func (k *Keeper) Announce(state zk.State, server string) {
	k.stopWanting()
	k.announce(state, server)
}

// Close ends every lease and every listener.
func (k *Keeper) Close() {
	k.endTerm(zk.ErrClosing)
	k.stopWanting()
	k.close()
}

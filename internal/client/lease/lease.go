// Package lease is what a client knows of its session: the state, and for how
// long the ensemble cannot have expired it. It makes every decision to renew or
// lapse, for the fake and the adapter alike. docs/leases.md has the argument.
package lease

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-zookeeper/zk"
)

// ErrLapsed is the cause of a lease that was not renewed in time.
var ErrLapsed = errors.New("zkclient: lease lapsed: the session may have expired")

var errSlowWrites = fmt.Errorf("%w: the server answers, but its writes are slow or do not get through", ErrLapsed)

// Keeper has no lock or timer. Its owner serialises calls, and gives times as
// durations since the origin. After each call the owner plans to begin a
// heartbeat at HeartbeatDue, and to call Advance at WakeAt.
type Keeper struct {
	sessionState
	clock      clock
	advancedTo time.Duration

	proof   proof
	greeted int64 // the session of the latest handshake
	assumed bool  // see AssumeHeartbeats

	beat        outstanding // if beating
	beating     bool
	retryAt     time.Duration // spaces out heartbeats that fail
	writeTime   time.Duration // of the latest write
	slowUntil   time.Duration
	timesWrites bool
	changes     int // of the state, so far

	term        *term         // nil while no lease is open
	wanted      chan struct{} // set from a refusal until a lease can be had
	wantedUntil time.Duration // or until then, since slow writes can prevent that for good

	// Just after a lease was wanted or released, hurried heartbeats go on for the next one.
	lingers     bool
	lingerUntil time.Duration
}

// NewKeeper returns the keeper of a client that has no session yet.
func NewKeeper(origin time.Time) Keeper {
	return Keeper{clock: clock{origin: origin, jumpedAt: longAgo}, proof: newProof()}
}

// Now reads the time, for an owner that has none of its own. Leases then go by the wall clock too.
func (k *Keeper) Now() time.Duration { return k.clock.read(k.proof.vouched) }

// IsLeased reports whether a lease is open.
func (k *Keeper) IsLeased() bool { return k.term != nil }

// deadline is when leases lapse unless more is proven.
func (k *Keeper) deadline() time.Duration {
	return k.proof.vouched + length(k.shortest) - k.clock.jumpsSince(k.proof.vouched)
}

// Advance brings the leases up to now. It is the one place where they lapse,
// but for a holder that looks at its context before this is called.
func (k *Keeper) Advance(now time.Duration) {
	if k.term != nil && (k.term.isOverdue(now, k.clock.lead) || k.term.ctx.Err() != nil) {
		k.endTerm(k.term.lapseCause())
	}
	if k.assumed {
		k.assumeUntil(now)
	}
	k.advancedTo = now
	if k.wanted != nil && (now >= k.wantedUntil || k.canOpen(now)) {
		k.stopWanting()
		k.linger(now)
	}
	k.lingers = now < k.lingerUntil
	switch {
	case k.term == nil:
	case k.assumed:
		k.term.renew(k.assumedDeadline(), k.clock.lead, false)
	default:
		k.term.renew(k.deadline(), k.clock.lead, k.waitsOnWrites())
	}
}

// WakeAt is when Advance must next be called, or Never.
func (k *Keeper) WakeAt() time.Duration {
	switch {
	case k.term != nil:
		return k.term.deadline()
	case k.wanted != nil && k.assumed:
		return k.syncDue()
	case k.wanted != nil:
		return k.wantedUntil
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
	case !k.canOpen(now):
		if k.wanted == nil {
			k.wanted, k.wantedUntil = make(chan struct{}), now+k.timeout
		}
		return endedLease(ErrLapsed)
	}
	if k.term == nil {
		k.term = newTerm(&k.clock, k.deadline())
	}
	return k.term.open()
}

// canOpen is false while a new lease would lapse before slow writes could renew it.
func (k *Keeper) canOpen(now time.Duration) bool {
	switch {
	case k.term != nil || now < k.lingerUntil:
		return now < k.deadline()
	case now+k.writeTime+margin(k.timeout) >= k.deadline():
		return false
	case k.writeTime < slowAnswer(k.timeout)/2:
		return true
	}
	next := now
	if k.beating {
		next = max(now, k.beat.stamp.Sent+k.writeTime)
	}
	return k.proof.keepsUp(next, k.writeTime, k.timeout)
}

// Wanted is nil unless Open has refused for want of proof. It is closed once a
// lease can be had, the state has changed, or a session timeout has passed.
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

func (k *Keeper) linger(now time.Duration) {
	if k.writesAreSlow() {
		k.lingers, k.lingerUntil = true, now+2*k.writeTime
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
		k.linger(now)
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
	k.changes++
	k.retryAt = 0
	k.announce(state, server)
}

// Close ends every lease and every listener.
func (k *Keeper) Close() {
	k.endTerm(zk.ErrClosing)
	k.stopWanting()
	k.close()
}

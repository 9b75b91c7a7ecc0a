package lease

import (
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/proto"
)

// HeartbeatPath marks a request as a heartbeat. No such node is ever made.
const HeartbeatPath = "/zksim-lease"

// Trip is how far a request goes.
type Trip uint8

const (
	// Sync passes through the leader. As a heartbeat it is sent at all times.
	Sync Trip = iota
	// Commit is a write that a quorum has logged. As a heartbeat it is a multi
	// that only checks HeartbeatPath, and is sent only for a lease.
	Commit
)

// IsHeartbeat reports whether req is a heartbeat, under any chroot.
func IsHeartbeat(req *proto.Request) bool {
	switch {
	case req.Op == proto.OpSync:
		return strings.HasSuffix(req.Path, HeartbeatPath)
	case req.Op == proto.OpMulti && len(req.Ops) == 1:
		return req.Ops[0].Op == proto.OpCheck && strings.HasSuffix(req.Ops[0].Path, HeartbeatPath)
	}
	return false
}

// NextHeartbeat says which heartbeat to send next, and when. That may be past, or Never.
func (k *Keeper) NextHeartbeat() (Trip, time.Duration) {
	switch {
	case k.state != zk.StateHasSession:
		return Sync, Never
	case k.needsCommit():
		return Commit, longAgo
	}
	return Sync, k.syncDue()
}

func (k *Keeper) interval() time.Duration { return HeartbeatInterval(k.timeout) }

func (k *Keeper) syncDue() time.Duration { return k.proof.reportDue(k.interval()) }

func (k *Keeper) needsCommit() bool {
	return (k.term != nil || k.wanted != nil) && k.proof.reported > k.proof.vouched
}

// LastHeartbeat is when the latest heartbeat that was answered, or a request that stood for it, was sent.
func (k *Keeper) LastHeartbeat() time.Duration { return k.proof.touch.sent }

// Stamp precedes a Sync or a write, whether it is a heartbeat or a caller's.
func (k *Keeper) Stamp(now time.Duration) Stamp {
	k.Advance(now)
	return k.proof.stamp(now)
}

// Answered follows a Sync or a write that has succeeded.
func (k *Keeper) Answered(trip Trip, request Stamp, now time.Duration) {
	k.Advance(now) // A lease that has run out is not brought back.
	k.note(trip, request, now)
	k.Advance(now)
}

func (k *Keeper) note(trip Trip, request Stamp, now time.Duration) {
	k.proof.passedLeader(request, now, k.interval())
	if trip == Commit {
		k.proof.committed(request)
	}
}

// Dialling notes that the client has no connection. Whatever it sends from now
// on follows a handshake that is later still.
func (k *Keeper) Dialling(now time.Duration) { k.proof.reported = now }

// Greeted notes that the handshake after Dialling has given session. A new
// session is itself a committed write.
func (k *Keeper) Greeted(session int64, now time.Duration) {
	k.Advance(now)
	k.proof.touch = roundTrip{k.proof.reported, now}
	if session != k.greeted {
		k.greeted = session
		k.proof.vouched = k.proof.reported
	}
}

// AssumeHeartbeats is for a client that sends none. While on is true, each is
// taken as sent and answered at the instant when it is due.
func (k *Keeper) AssumeHeartbeats(on bool, now time.Duration) {
	k.Advance(now)
	k.assumed = on
	if on {
		k.note(Sync, k.proof.stamp(now), now) // One that is overdue could not have gone sooner.
	}
	k.Advance(now)
}

// assumeUntil takes constant time, however many heartbeats were due.
func (k *Keeper) assumeUntil(now time.Duration) {
	if due := k.syncDue(); now >= due {
		last := now - (now-due)%k.interval()
		if last > due {
			before := last - k.interval()
			k.proof.touch = roundTrip{before, before}
		}
		k.note(Sync, k.proof.stamp(last), last)
	}
	if k.needsCommit() {
		k.proof.committed(k.proof.stamp(now))
	}
}

// assumedDeadline is when leases lapse although heartbeats are assumed. After a
// slow answer, either of the next two can be too late; none after them can.
func (k *Keeper) assumedDeadline() time.Duration {
	if k.deadline() <= k.syncDue() {
		return k.deadline()
	}
	if next := k.proof.touch.sent + length(k.shortest); next <= k.syncDue()+k.interval() {
		return next
	}
	return Never
}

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

// Request is the heartbeat of that kind.
func (t Trip) Request() proto.Request {
	if t == Sync {
		return proto.Request{Op: proto.OpSync, Path: HeartbeatPath}
	}
	return proto.Request{Op: proto.OpMulti, Ops: []proto.Request{{Op: proto.OpCheck, Path: HeartbeatPath, Version: proto.AnyVersion}}}
}

// EchoRequest is what [Heartbeat.Echo] asks for.
func EchoRequest() proto.Request {
	return proto.Request{Xid: proto.EchoXid, Op: proto.OpExists, Path: HeartbeatPath}
}

// IsHeartbeat reports whether req is a heartbeat or its echo, under any chroot.
func IsHeartbeat(req *proto.Request) bool {
	switch {
	case req.Op == proto.OpSync, req.Op == proto.OpExists:
		return strings.HasSuffix(req.Path, HeartbeatPath)
	case req.Op == proto.OpMulti && len(req.Ops) == 1:
		return req.Ops[0].Op == proto.OpCheck && strings.HasSuffix(req.Ops[0].Path, HeartbeatPath)
	}
	return false
}

// Heartbeat is a request that the keeper's owner is to send.
type Heartbeat struct {
	Trip Trip
	// Echo asks for a read just ahead of it. That waits for no disk, so
	// its answer starts the next proof on time even when the heartbeat's own is slow.
	Echo bool
}

// outstanding is the heartbeat that is under way.
type outstanding struct {
	trip     Trip
	stamp    Stamp
	echoedAt time.Duration
	changes  int // of the state, as it was sent
}

// HeartbeatDue is when to call BeginHeartbeat. That may be past, or Never.
func (k *Keeper) HeartbeatDue() time.Duration {
	switch {
	case k.state != zk.StateHasSession || k.beating || k.assumed:
		return Never
	case k.needsCommit():
		return k.retryAt
	}
	return max(k.syncDue(), k.retryAt)
}

// BeginHeartbeat says what to send. Only one is under way at a time.
func (k *Keeper) BeginHeartbeat(now time.Duration) Heartbeat {
	k.beat = outstanding{trip: Sync, stamp: k.Stamp(now), echoedAt: Never, changes: k.changes}
	k.beating = true
	if k.needsCommit() {
		k.beat.trip = Commit
	}
	return Heartbeat{Trip: k.beat.trip, Echo: k.term != nil && now >= k.syncDue()}
}

// Echoed notes when the answer to the heartbeat's echo came.
func (k *Keeper) Echoed(at time.Duration) { k.beat.echoedAt = at }

// EndHeartbeat follows its answer, its refusal or the loss of its connection.
func (k *Keeper) EndHeartbeat(answered bool, now time.Duration) {
	beat := k.beat
	k.beating = false
	if !answered {
		if beat.changes == k.changes {
			k.retryAt = beat.stamp.Sent + k.interval()/8
		}
		return
	}
	k.Advance(now) // A lease that has run out is not brought back.
	request := roundTrip{beat.stamp.Sent, min(beat.echoedAt, now)}
	k.note(beat.trip, beat.stamp, request.answered)
	isSlow := now-request.sent > slowAnswer(k.timeout)
	if isSlow && k.needsLease() {
		k.proof.overlap(request, slowAnswer(k.timeout))
	}
	if beat.trip == Commit {
		k.slowWrite = isSlow
	}
	k.Advance(now)
}

func (k *Keeper) interval() time.Duration { return HeartbeatInterval(k.timeout) }

func (k *Keeper) syncDue() time.Duration { return k.proof.reportDue(k.interval()) }

func (k *Keeper) needsLease() bool { return k.term != nil || k.wanted != nil }

func (k *Keeper) needsCommit() bool {
	return (k.needsLease() || k.timesWrites) && k.proof.reported > k.proof.vouched
}

// TimeWrites has heartbeats write even with no lease, so that the owner learns how long that takes.
func (k *Keeper) TimeWrites(on bool) { k.timesWrites = on }

// waitsOnWrites reports whether a lapse would be down to writes, on a link that works.
func (k *Keeper) waitsOnWrites() bool {
	return k.state == zk.StateHasSession && !k.assumed && (k.needsCommit() || k.slowWrite)
}

// LastHeartbeat is when the latest heartbeat that was answered, or a request that stood for it, was sent.
func (k *Keeper) LastHeartbeat() time.Duration { return k.proof.latestTouch().sent }

// Stamp precedes a caller's Sync or write.
func (k *Keeper) Stamp(now time.Duration) Stamp {
	k.Advance(now)
	return k.proof.stamp(now)
}

// Answered follows a caller's Sync or write that has succeeded.
func (k *Keeper) Answered(trip Trip, request Stamp, now time.Duration) {
	k.Advance(now) // A lease that has run out is not brought back.
	k.note(trip, request, now)
	k.Advance(now)
}

func (k *Keeper) note(trip Trip, request Stamp, answeredAt time.Duration) {
	k.proof.passedLeader(roundTrip{request.Sent, answeredAt}, k.interval())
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
	k.proof.touch, k.proof.later = roundTrip{k.proof.reported, now}, nil
	if session != k.greeted {
		k.greeted = session
		k.proof.vouched = k.proof.reported
	}
}

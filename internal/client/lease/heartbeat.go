package lease

import (
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/protocol/proto"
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
	// Read goes only to the client's server. A holder sends one between two Syncs, for a spare proof.
	Read
)

// Request is the heartbeat of that kind.
func (t Trip) Request() proto.Request {
	switch t {
	case Sync:
		return proto.Request{Op: proto.OpSync, Path: HeartbeatPath}
	case Read:
		return proto.Request{Op: proto.OpExists, Path: HeartbeatPath}
	}
	return proto.Request{Op: proto.OpMulti, Ops: []proto.Request{{Op: proto.OpCheck, Path: HeartbeatPath, Version: proto.AnyVersion}}}
}

// IsHeartbeat reports whether req is a heartbeat, under any chroot.
func IsHeartbeat(req *proto.Request) bool {
	switch {
	case req.Op == proto.OpSync, req.Op == proto.OpExists:
		return strings.HasSuffix(req.Path, HeartbeatPath)
	case req.Op == proto.OpMulti && len(req.Ops) == 1:
		return req.Ops[0].Op == proto.OpCheck && strings.HasSuffix(req.Ops[0].Path, HeartbeatPath)
	}
	return false
}

// outstanding is the heartbeat that is under way.
type outstanding struct {
	trip    Trip
	stamp   Stamp
	changes int // of the state, as it was sent
}

// HeartbeatDue is when to call BeginHeartbeat. That may be past, or Never.
func (k *Keeper) HeartbeatDue() time.Duration {
	switch {
	case k.state != zk.StateHasSession || k.beating || k.assumed:
		return Never
	case k.hurries():
		at := max(k.advancedTo, k.retryAt)
		if k.proof.reported <= k.proof.vouched {
			at = max(at, min(k.syncDue(), k.beat.stamp.Sent+slowAnswer(k.timeout)))
		}
		return k.proof.aligned(at, k.writeTime, k.timeout)
	case k.needsCommit():
		return k.retryAt
	}
	return max(min(k.syncDue(), k.readDue()), k.retryAt)
}

// BeginHeartbeat says what to send. Only one is under way at a time.
func (k *Keeper) BeginHeartbeat(now time.Duration) Trip {
	k.beat = outstanding{trip: Sync, stamp: k.Stamp(now), changes: k.changes}
	k.beating = true
	switch {
	case k.needsCommit():
		k.beat.trip = Commit
	case now >= k.readDue() && now < k.syncDue():
		k.beat.trip = Read
	}
	return k.beat.trip
}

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
	k.note(beat.trip, beat.stamp, now)
	if k.hurries() {
		k.proof.overlap(roundTrip{beat.stamp.Sent, now}, beat.trip, k.interval())
	}
	k.Advance(now)
}

func (k *Keeper) interval() time.Duration { return HeartbeatInterval(k.timeout) }

func (k *Keeper) syncDue() time.Duration { return k.proof.reportDue(k.interval()) }

func (k *Keeper) readDue() time.Duration {
	if k.term == nil || k.hurries() {
		return Never
	}
	return k.proof.spareDue(k.interval())
}

func (k *Keeper) needsLease() bool { return k.term != nil || k.wanted != nil || k.lingers }

func (k *Keeper) needsCommit() bool {
	return (k.needsLease() || k.timesWrites) && k.proof.reported > k.proof.vouched || k.hurries()
}

// hurries is true while writes are so slow that one heartbeat must follow close on another.
func (k *Keeper) hurries() bool { return k.needsLease() && k.writesAreSlow() }

func (k *Keeper) writesAreSlow() bool { return k.advancedTo < k.slowUntil }

// TimeWrites has heartbeats write even with no lease, so that the owner learns how long that takes.
func (k *Keeper) TimeWrites(on bool) { k.timesWrites = on }

// waitsOnWrites reports whether a lapse would be down to writes, on a link that works.
func (k *Keeper) waitsOnWrites() bool {
	return k.state == zk.StateHasSession && !k.assumed && k.needsCommit()
}

// LastHeartbeat is when the latest heartbeat that was answered, or a request that stood for it, was sent.
func (k *Keeper) LastHeartbeat() time.Duration { return k.proof.latestTouch().sent }

// LastRead is the same for a heartbeat that is a read.
func (k *Keeper) LastRead() time.Duration { return k.proof.spare.sent }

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

func (k *Keeper) note(trip Trip, stamp Stamp, now time.Duration) {
	request := roundTrip{stamp.Sent, now}
	isSlow := now-stamp.Sent > slowAnswer(k.timeout)
	if trip != Read {
		k.proof.passedLeader(request, k.interval())
	}
	if trip == Commit {
		k.proof.committed(stamp)
	}
	if !isSlow {
		k.proof.keepSpare(request, k.interval())
	}
	if !k.assumed && (trip == Commit || isSlow) { // Any slow request may have waited for a write.
		k.writeTime = now - stamp.Sent
	}
	if !k.assumed && isSlow {
		k.slowUntil = now + k.timeout/2 // Under load one quick answer means little.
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

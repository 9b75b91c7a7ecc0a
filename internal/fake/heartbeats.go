package fake

import (
	"time"

	"github.com/zksim/zksim/internal/core"
	"github.com/zksim/zksim/internal/lease"
	"github.com/zksim/zksim/internal/network"
	"github.com/zksim/zksim/internal/proto"
)

// heartbeats stands in for a fake's pings and heartbeats. None is ever sent: while a
// link lets them through they are taken as made, and when it stops doing so the
// time of the last one is worked out. An idle client thus has no timer, a
// virtual day passes at no cost, and synctest can see a deadlock.
type heartbeats struct {
	attachedAt time.Duration
	heardAt    time.Duration // when the client last had a reply
	pinned     *core.Session // set while heartbeats reach the server
	hears      bool          // their replies come back, too
	stalled    *heartbeat    // the next one, while attached and not hearing
}

// heartbeat is one that gets no answer until the link heals. Its time may be yet to come.
type heartbeat struct {
	trip  lease.Trip
	stamp lease.Stamp
}

// LinkChanged brings the heartbeats and the timers in line with the state of the link.
func (f *connection) LinkChanged() {
	l := f.link
	if l == nil {
		return
	}
	reaches := f.isHeard() && l.Answers(proto.OpMulti) && !l.Session().Ended()
	f.keeper.Advance(f.loop.Now())
	f.setReaches(reaches)
	f.setHears(reaches && l.Stall(network.Down) == network.Flowing)
	f.watchLease()
	f.watchLink()
}

func (f *connection) isHeard() bool {
	return f.attached && !f.link.ServerClosed() && f.link.Stall(network.Up) == network.Flowing
}

// isAnsweredAlone is true if the next heartbeat is a Sync, and its member a leader
// with no quorum. Such heartbeats are played out one by one.
func (f *connection) isAnsweredAlone() bool {
	l := f.link
	return f.stalled != nil && f.stalled.trip == lease.Sync && f.isHeard() && l.Stall(network.Down) == network.Flowing &&
		l.Answers(proto.OpSync) && !l.Answers(proto.OpMulti)
}

func (f *connection) answerAlone() {
	f.link.Heartbeat(f.loop.Now())
	f.keeper.Answered(lease.Sync, f.stalled.stamp, f.loop.Now())
	f.stalled = nil
	f.LinkChanged()
}

func (f *connection) setReaches(reaches bool) {
	cluster := f.s.Cluster()
	switch {
	case reaches && f.pinned == nil:
		f.pinned = f.link.Session()
		cluster.Pin(f.pinned)
	case !reaches && f.pinned != nil:
		lastSent := max(f.link.HeardAt(), f.lastPing(), f.keeper.LastHeartbeat())
		if f.hasHeartbeatOut() {
			lastSent = max(lastSent, f.stalled.stamp.Sent)
		}
		// A follower may have had time to report only the one before.
		f.link.Heartbeat(max(f.attachedAt, f.keeper.LastHeartbeat()-lease.HeartbeatInterval(f.keeper.Timeout())))
		f.link.Heartbeat(max(f.attachedAt, f.keeper.LastHeartbeat()))
		f.link.Heartbeat(lastSent)
		cluster.Unpin(f.pinned)
		f.pinned = nil
	}
}

func (f *connection) setHears(hears bool) {
	now := f.loop.Now()
	if hears && f.hasHeartbeatOut() {
		f.keeper.Answered(f.stalled.trip, f.stalled.stamp, now)
	}
	if hears != f.hears {
		f.hears = hears
		f.keeper.AssumeHeartbeats(hears, now)
	}
	switch {
	case hears || !f.attached:
		f.stalled = nil
	case !f.hasHeartbeatOut():
		trip, due := f.keeper.NextHeartbeat()
		stamp := f.keeper.Stamp(now)
		stamp.Sent = max(due, now)
		f.stalled = &heartbeat{trip, stamp}
	}
}

func (f *connection) hasHeartbeatOut() bool {
	return f.stalled != nil && f.stalled.stamp.Sent <= f.loop.Now()
}

// watchLease follows each use of the keeper.
func (f *connection) watchLease() { f.loop.Set(&f.lapse, f.keeper.WakeAt()) }

func (f *connection) leaseDue() {
	f.keeper.Advance(f.loop.Now())
	f.watchLease()
}

// watchLink sets the time at which a link that stays as it is will be given up.
func (f *connection) watchLink() {
	l := f.link
	switch {
	case f.keeper.Closed(): // Close has set the timer.
	case f.isAnsweredAlone():
		f.loop.Set(&f.timeout, f.stalled.stamp.Sent)
	case f.stalled != nil && !l.Answers(proto.OpMulti): // A real client's reads would wait behind its heartbeat.
		f.loop.Set(&f.timeout, f.stalled.stamp.Sent+lease.Patience(f.keeper.Timeout()))
	case f.stalled != nil:
		f.loop.Set(&f.timeout, max(f.stalled.stamp.Sent, f.heardAt)+lease.Patience(f.keeper.Timeout()))
	case !f.attached && (l.Stall(network.Up) != network.Flowing || l.Stall(network.Down) != network.Flowing):
		f.loop.Set(&f.timeout, l.OpenedAt()+lease.HandshakeTimeout(f.expected, lease.Round(f.s.Members())))
	default:
		f.loop.Clear(&f.timeout)
	}
}

func (f *connection) lastPing() time.Duration {
	return f.loop.Now() - (f.loop.Now()-f.attachedAt)%(f.keeper.Timeout()/3)
}

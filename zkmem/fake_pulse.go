package zkmem

import (
	"time"

	"github.com/zksim/zksim/internal/core"
	"github.com/zksim/zksim/internal/lease"
)

// pulse stands in for a fake's pings and heartbeats. None is ever sent: while a
// link lets them through they are taken as made, and when it stops doing so the
// time of the last one is worked out. An idle client thus has no timer, a
// virtual day passes at no cost, and synctest can see a deadlock.
type pulse struct {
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

// review brings the pulse and the alarms in line with the state of the link.
func (f *fake) review() {
	l := f.link
	if l == nil {
		return
	}
	reaches := f.attached && !l.serverClosed && l.stall(Up) == Flowing && !l.conn.Session().Ended()
	f.keeper.Advance(f.s.now)
	f.setReaches(reaches)
	f.setHears(reaches && l.stall(Down) == Flowing)
	f.watchLease()
	f.watchLink()
}

func (f *fake) setReaches(reaches bool) {
	cluster := f.s.cluster
	switch {
	case reaches && f.pinned == nil:
		f.pinned = f.link.conn.Session()
		cluster.Pin(f.pinned)
	case !reaches && f.pinned != nil:
		lastSent := max(f.link.heardAt, f.lastPing(), f.keeper.LastHeartbeat())
		if f.hasHeartbeatOut() {
			lastSent = max(lastSent, f.stalled.stamp.Sent)
		}
		cluster.Unpin(f.pinned, lastSent)
		f.pinned = nil
	}
}

func (f *fake) setHears(hears bool) {
	now := f.s.now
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

func (f *fake) hasHeartbeatOut() bool { return f.stalled != nil && f.stalled.stamp.Sent <= f.s.now }

// watchLease follows each use of the keeper.
func (f *fake) watchLease() { f.s.alarms.set(&f.lapse, f.keeper.WakeAt()) }

func (f *fake) leaseDue() {
	f.keeper.Advance(f.s.now)
	f.watchLease()
}

// watchLink sets the time at which a link that stays as it is will be given up.
func (f *fake) watchLink() {
	s, l := f.s, f.link
	switch {
	case f.keeper.Closed(): // Close has set the alarm.
	case f.stalled != nil:
		s.alarms.set(&f.timeout, max(f.stalled.stamp.Sent, f.heardAt)+lease.Patience(f.keeper.Timeout()))
	case !f.attached && (l.stall(Up) != Flowing || l.stall(Down) != Flowing):
		s.alarms.set(&f.timeout, l.openedAt+lease.HandshakeTimeout(f.expected, s.addresses()))
	default:
		s.alarms.clear(&f.timeout)
	}
}

func (f *fake) lastPing() time.Duration {
	return f.s.now - (f.s.now-f.attachedAt)%(f.keeper.Timeout()/3)
}

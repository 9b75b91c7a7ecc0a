package fake

import (
	"time"

	"github.com/zksim/zksim/internal/client/lease"
	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/server/core"
	"github.com/zksim/zksim/internal/server/loop"
	"github.com/zksim/zksim/internal/server/network"
)

// heartbeats stands in for a fake's pings and heartbeats. While all is well none is sent: they
// are taken as made, and when that ends the time of the last one is worked out. An idle client
// thus has no timer, a virtual day passes at no cost, and synctest can see a deadlock.
// In trouble it sends its heartbeats, as the real client does.
type heartbeats struct {
	attachedAt time.Duration
	heardAt    time.Duration // when the client last had a reply
	pinned     *core.Session // set while pings reach the server
	hears      bool          // heartbeats would be answered at once, and are assumed

	beating bool // one is under way
	trip    lease.Trip
	beganAt time.Duration
}

// LinkChanged brings the heartbeats and the timers in line with the state of the link.
func (f *connection) LinkChanged() {
	l := f.link
	if l == nil {
		return
	}
	reaches := f.attached && l.Reaches() && l.Answers(proto.OpMulti) && !l.Session().Ended()
	f.keeper.TimeWrites(f.policy.TimesWrites())
	f.noteUnwritten()
	if f.hears || !f.home.Host.IsPaused() { // A process that is paused ends no context.
		f.keeper.Advance(f.loop.Now())
	}
	f.setReaches(reaches)
	isPrompt := reaches && l.Stall(network.Up) == network.Flowing && l.Stall(network.Down) == network.Flowing && !f.s.IsOverloaded()
	f.setHears(isPrompt && f.keeper.CanAssume())
	f.watchLease()
	f.watchLink()
}

func (f *connection) setReaches(reaches bool) {
	cluster := f.s.Cluster()
	switch {
	case reaches && f.pinned == nil:
		f.pinned = f.link.Session()
		cluster.Pin(f.pinned)
	case !reaches && f.pinned != nil:
		lastSent := max(f.link.HeardAt(), f.lastPing(), f.keeper.LastHeartbeat(), f.keeper.LastRead())
		// A follower may have had time to report only the one before.
		f.link.Heartbeat(max(f.attachedAt, f.keeper.LastHeartbeat()-lease.HeartbeatInterval(f.keeper.Timeout())))
		f.link.Heartbeat(max(f.attachedAt, f.keeper.LastHeartbeat()))
		f.link.Heartbeat(lastSent)
		cluster.Unpin(f.pinned)
		f.pinned = nil
	}
}

func (f *connection) setHears(hears bool) {
	if hears == f.hears {
		return
	}
	f.hears = hears
	f.keeper.AssumeHeartbeats(hears, f.loop.Now())
	if hears {
		f.policy.Committed(0)
		f.keeper.TimeWrites(false)
	}
}

func (f *connection) sendHeartbeat() {
	now := f.loop.Now()
	f.keeper.Advance(now)
	if f.keeper.HeartbeatDue() <= now {
		f.beating, f.trip, f.beganAt = true, f.keeper.BeginHeartbeat(now), now
		f.sendInBackground(f.trip.Request())
	}
	f.LinkChanged()
}

func (f *connection) sendInBackground(req proto.Request) {
	m := newCall()
	m.Req, m.Sent, m.finished, m.Background = req, f.loop.Now(), true, true
	f.link.Request(m)
}

func (f *connection) endHeartbeat(answered bool) {
	if !f.beating {
		return
	}
	f.beating = false
	f.keeper.EndHeartbeat(answered, f.loop.Now())
	if answered {
		f.noteAnswer(f.trip, f.beganAt)
	}
}

func (f *connection) noteAnswer(trip lease.Trip, sentAt time.Duration) {
	if trip == lease.Commit {
		f.policy.Committed(f.loop.Now() - sentAt)
	}
}

// watchLease follows each use of the keeper.
func (f *connection) watchLease() {
	f.loop.Set(&f.lapse, f.keeper.WakeAt())
	due := loop.Never
	if f.attached {
		due = max(f.keeper.HeartbeatDue(), f.loop.Now())
	}
	f.loop.Set(&f.nextBeat, due)
}

func (f *connection) leaseDue() {
	f.keeper.Advance(f.loop.Now())
	f.watchLease()
}

// watchLink sets the time at which a link that stays as it is will be given up.
func (f *connection) watchLink() {
	l := f.link
	switch {
	case f.keeper.Closed(): // Close has set the timer.
	case f.attached && f.beating:
		f.loop.Set(&f.timeout, max(f.beganAt, f.heardAt)+f.policy.Patience())
	case !f.attached && (l.Stall(network.Up) != network.Flowing || l.Stall(network.Down) != network.Flowing):
		wait := f.policy.HandshakeTimeout()
		if f.isDialLost {
			wait = f.policy.DialTimeout()
		}
		f.loop.Set(&f.timeout, l.OpenedAt()+wait)
	default:
		f.loop.Clear(&f.timeout)
	}
}

func (f *connection) lastPing() time.Duration {
	return f.loop.Now() - (f.loop.Now()-f.attachedAt)%(f.keeper.Timeout()/3)
}

package zkmem

import (
	"time"

	"github.com/zksim/zksim/internal/core"
)

// pulse stands in for a fake's pings and lease renewals. None is ever sent:
// while a link lets them through they are taken as made, and when it stops
// doing so the time of the last one is worked out. An idle client thus has no
// timer, a virtual day passes at no cost, and synctest can see a deadlock.
type pulse struct {
	attachedAt time.Duration
	heardAt    time.Duration // when the client last heard from the server
	pinned     *core.Session // set while heartbeats reach the server
	hears      bool          // their replies come back, too
}

// review brings the pulse and the alarms in line with the state of the link.
func (f *fake) review() {
	s, l := f.s, f.link
	if l == nil {
		return
	}
	reaches := f.attached && !l.serverClosed && l.stall(Up) == Flowing && !l.conn.Session().Ended()
	hears := reaches && l.stall(Down) == Flowing

	if f.hears && !hears {
		f.heardAt = max(f.heardAt, f.lastPing(), f.creditRenewals())
	} else if hears && !f.hears {
		f.resumeRenewals()
	}
	f.hears = hears

	if f.pinned != nil && !reaches {
		s.cluster.Unpin(f.pinned, max(l.heardAt, f.lastPing(), f.keeper.RenewedAt()))
		f.pinned = nil
	} else if f.pinned == nil && reaches {
		f.pinned = l.conn.Session()
		s.cluster.Pin(f.pinned)
	}

	f.watchLease()
	switch {
	case f.keeper.Closed(): // Close has set the alarm.
	case f.attached && !hears:
		s.alarms.set(&f.timeout, f.heardAt+f.keeper.Timeout()*2/3)
	case !f.attached && len(f.unsent) > 0 && (l.stall(Up) == Silent || l.stall(Down) == Silent):
		if f.timeout.slot == 0 {
			s.alarms.set(&f.timeout, s.now+time.Duration(s.addresses())*dialTimeout)
		}
	default:
		s.alarms.clear(&f.timeout)
	}
}

// resumeRenewals makes the one that is overdue when they become needed, or possible again.
func (f *fake) resumeRenewals() {
	switch now := f.s.now; {
	case !f.keeper.Held():
	case now >= f.keeper.Deadline():
		f.keeper.Lapse()
	case now >= f.keeper.RenewalDue():
		f.keeper.Renew(now)
	}
}

func (f *fake) watchLease() {
	if f.keeper.Held() && !f.hears {
		f.s.alarms.set(&f.lapse, f.keeper.Deadline())
	} else {
		f.s.alarms.clear(&f.lapse)
	}
}

func (f *fake) lastPing() time.Duration {
	return f.s.now - (f.s.now-f.attachedAt)%(f.keeper.Timeout()/3)
}

// creditRenewals makes up the renewals that were due, and returns the time of the last.
func (f *fake) creditRenewals() time.Duration {
	if !f.hears || !f.keeper.Held() {
		return 0
	}
	last := f.s.now - (f.s.now-f.keeper.RenewedAt())%f.keeper.RenewalInterval()
	f.keeper.Renew(last)
	return last
}

package sched

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/server/loop"
	"github.com/zksim/zksim/internal/server/network"
)

// activeFault is one that has yet to heal.
type activeFault struct {
	Step
	until time.Duration
}

// activeFaults are in the order in which they began.
type activeFaults []activeFault

// rivals reports whether a member has a fault already that s cannot overlap. An overload is
// the whole ensemble's, though it goes by the first member's name.
func (fs activeFaults) rivals(s Step) bool {
	return slices.ContainsFunc(fs, func(f activeFault) bool {
		return f.Actor() == s.Actor() && (f.Fault == Overload) == (s.Fault == Overload)
	})
}

func (fs activeFaults) conditionOf(actor int32) (c network.Condition) {
	for _, f := range fs {
		if f.Actor() != actor {
			continue
		}
		c.Paused = c.Paused || f.Fault == Pause
		for d := range c.Stalls {
			if f.Ways.Has(network.Direction(d)) {
				c.Stalls[d] = max(c.Stalls[d], injections[f.Fault].stall)
			}
		}
	}
	return c
}

func (fs activeFaults) nextHealing() time.Duration {
	next := loop.Never
	for _, f := range fs {
		next = min(next, f.until)
	}
	return next
}

// takeDue removes the first fault whose time is up.
func (fs *activeFaults) takeDue(now time.Duration) (Step, bool) {
	i := slices.IndexFunc(*fs, func(f activeFault) bool { return f.until <= now })
	if i < 0 {
		return Step{}, false
	}
	due := (*fs)[i].Step
	*fs = slices.Delete(*fs, i, i+1)
	return due, true
}

func (fs *activeFaults) dropAllOf(actor int32) {
	*fs = slices.DeleteFunc(*fs, func(f activeFault) bool { return f.Actor() == actor })
}

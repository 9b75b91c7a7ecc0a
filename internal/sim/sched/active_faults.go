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

// stopsWithinStep is true of a process that is paused at a point. It may be about to defer what a scenario
// needs undone, or be in the middle of that, and so must not crash there.
func (fs activeFaults) stopsWithinStep(who int32) bool {
	return slices.ContainsFunc(fs, func(f activeFault) bool { return f.isArmed() && f.Who == who })
}

func (fs activeFaults) conditionOf(actor int32, reachOf func(Step) network.Reach) (c network.Condition) {
	for _, f := range fs {
		if f.Actor() != actor {
			continue
		}
		c.Paused = c.Paused || f.Fault.Pauses()
		for d := range network.Direction(len(c.Stalls)) {
			switch stall := injections[f.Fault].stall; {
			case !f.Ways.Has(d):
			case f.Slot == AllLinks:
				c.Stalls[d] = max(c.Stalls[d], stall)
			default:
				c.Partial = append(c.Partial, network.PartialStall{Reach: reachOf(f.Step), Direction: d, Stall: stall})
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

package sched

import (
	"sync/atomic"
	"time"

	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/machine"
)

// cleanUp ends the processes, and runs what was given to t.Cleanup. It needs the overlay. The processes go
// first, so that a cleanup sees what their deferred calls have done, unless one is known to need them.
func (r *run) cleanUp() {
	fleet := r.world.fleet
	if r.cleansUpFirst {
		fleet.LetLinksFlow()
		defer r.killProcesses()
	} else {
		r.killProcesses()
	}
	for cleanup := range fleet.Cleanups() {
		_ = fleet.TakeError() // It came of the killing.
		hasReturned := r.runCleanup(cleanup)
		if !cleanup.Counts {
			continue
		}
		r.judge.CleanedUp(fleet.TakeError())
		if !hasReturned && r.judge.Verdict().Passed() {
			r.judge.CleanupWaits(cleanup.Part)
			r.cleanupWaited = true
			if r.outcome.Observer != nil {
				r.outcome.Stacks = goruntime.InBubble(goruntime.OwnBubble())
			}
		}
	}
}

func (r *run) killProcesses() {
	r.world.fleet.Abandon()
	r.world.fleet.Kill()
}

// runCleanup lets time pass for one that counts, and reports whether it has returned.
// While it waits for processes that live, they are asked to end, and then killed.
func (r *run) runCleanup(cleanup machine.Cleanup) bool {
	var hasReturned atomic.Bool
	go func() {
		cleanup.Run()
		hasReturned.Store(true)
	}()
	r.quiesce()
	isOver := func() bool { return hasReturned.Load() || !cleanup.Counts }
	for _, press := range []func(){r.world.fleet.CutOff, r.killProcesses} {
		if r.cleansUpFirst && !r.await(isOver, time.Minute) {
			press()
			r.quiesce()
		}
	}
	return r.await(isOver, machine.LongestSpan)
}

// await fires timers until isOver, or for a time.
func (r *run) await(isOver func() bool, limit time.Duration) bool {
	for timers := 0; !isOver() && timers < r.Setting.StepLimit; timers++ {
		next := time.Duration(r.overlay.ZksimNextTimer())
		if next > limit {
			break
		}
		limit -= next
		r.sleep(next)
	}
	return isOver()
}

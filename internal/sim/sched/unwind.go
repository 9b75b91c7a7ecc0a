package sched

import (
	"errors"
	"slices"
	"strconv"
	"testing/synctest"
	"time"

	"github.com/zksim/zksim/internal/sim/goruntime"
)

// lastCall is the virtual time that goroutines get to notice that the run is over.
const lastCall = time.Hour

// unwind ends the run. Without the overlay a goroutine that outlasts it
// deadlocks the bubble, which the runner turns into a failure.
func unwind(r *run) {
	processes := decide(r)
	if r.overlay == nil {
		askToEnd(r, processes)
		r.phase.Store(int32(over))
		r.zk.Server().Close()
		time.Sleep(lastCall)
		return
	}
	survivors := slices.DeleteFunc(slices.Clone(processes), func(p *Process) bool { return p.crashed })
	if r.Setting.NoLeaks && endedWell(r) {
		askToEnd(r, processes)
	}
	r.phase.Store(int32(over))
	if r.Setting.NoLeaks && endedWell(r) {
		findLeaks(r)
	}
	killAll(r, survivors)
}

// askToEnd gives the processes time to notice that their contexts and clients have ended.
func askToEnd(r *run, processes []*Process) {
	if r.Setting.Stock {
		for _, p := range slices.Concat(processes, r.pastLives) {
			if p.stock != nil {
				go p.stock.Close()
			}
		}
		r.quiesce()
	}
	for _, p := range processes {
		cutOff(p)
	}
	r.quiesce()
	for end := r.clock.now + max(r.Setting.StuckAfter, lastCall); straggler(r) != nil && r.clock.now < end; {
		r.clock.sleep(min(end-r.clock.now, lastCall))
	}
}

func findLeaks(r *run) {
	r.zk.Server().Close()
	time.Sleep(lastCall)
	r.quiesce()
	left := r.overlay.ZksimGoroutines(r.world.owner)[1:] // The first is the scheduler.
	for _, p := range r.processes {
		left = append(left, r.overlay.ZksimGoroutines(p.system.owner)...)
	}
	if len(left) > 0 {
		all := goruntime.InBubble(goruntime.OwnBubble())
		noteLeak(r, slices.DeleteFunc(all, func(g goruntime.Goroutine) bool { return !slices.Contains(left, g.ID) }))
	}
}

// cleanup is what was given to t.Cleanup, by a process or by none.
type cleanup struct {
	run func()
	of  *Process
}

// killAll ends the processes together, then runs what was given to t.Cleanup, and ends that too.
func killAll(r *run, survivors []*Process) {
	for done := 0; done < len(r.processes); { // A deferred call may add one.
		dying := r.processes[done:]
		for _, p := range dying {
			p.system.kill()
			cutOff(p)
		}
		for _, p := range dying {
			p.system.awaitDeath()
		}
		done += len(dying)
	}
	for i, c := range slices.Backward(r.cleanups) {
		r.mu.Lock()
		r.checking = Blame{Role: "cleanup", Name: strconv.Itoa(i + 1)}
		r.judgesCleanup = !r.cut && (c.of == nil || slices.Contains(survivors, c.of)) // A crashed process asserts nothing.
		r.mu.Unlock()
		go c.run()
		synctest.Wait()
	}
	r.mu.Lock()
	r.judgesCleanup = false
	r.mu.Unlock()
	r.zk.Server().Close()
	r.world.kill()
	r.world.awaitDeath()
}

// decide completes the outcome, and returns the processes to end.
func decide(r *run) []*Process {
	for _, p := range r.processes {
		r.losses.settle(p)
	}
	r.mu.Lock()
	r.phase.Store(int32(unwinding))
	processes := slices.Clip(r.processes)
	r.outcome.Elapsed, r.outcome.Dialled = r.clock.now, r.hasDialled.Load()
	if !errors.Is(r.outcome.Err, ErrStuck) {
		r.outcome.Longest = max(r.outcome.Longest, r.clock.now-r.clock.movedAt)
	}
	r.mu.Unlock()
	if r.observed() {
		r.outcome.Observer.Finished(Scene{r}, r.outcome.Err)
	}
	return processes
}

// straggler is a process that has not returned, or nil.
func straggler(r *run) *Process {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range slices.Concat(r.processes, r.pastLives) {
		if p.goroutines > 0 {
			return p
		}
	}
	return nil
}

// endedWell is true of a run that reached its end with nothing wrong.
func endedWell(r *run) bool { return r.isSound() && !r.cut }

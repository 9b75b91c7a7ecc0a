package sched

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/goruntime"
)

// lastCall is the virtual time that goroutines get to notice that the run is over.
const lastCall = time.Hour

// unwind ends the run. A goroutine that outlasts it deadlocks the bubble,
// which the runner turns into a failure.
func unwind(r *run) {
	processes := decide(r)
	if r.Setting.Stock {
		for _, p := range processes {
			go p.stock.Close()
		}
		r.quiesce()
	}
	for _, p := range processes {
		p.crash()
	}
	r.quiesce()
	for end := r.clock.now + max(r.Setting.StuckAfter, lastCall); straggler(r) != nil && r.clock.now < end; {
		r.clock.sleep(end - r.clock.now)
	}
	r.phase.Store(int32(over))
	r.zk.Server().Close()
	time.Sleep(lastCall)
}

// decide completes the outcome, and returns the processes to end.
func decide(r *run) []*Process {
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
	for _, p := range r.processes {
		if p.goroutines > 0 {
			return p
		}
	}
	return nil
}

// isSound is true of a run that reached its end with nothing wrong.
func isSound(r *run) bool { return r.outcome.Err == nil && !r.outcome.Skipped && !r.cut }

// judgeEnding turns a bubble that did not end well into the run's failure.
func judgeEnding(r *run, ending goruntime.Ending) {
	left := ending.Hung
	if ending.Deadlocked {
		left = goruntime.InBubble(r.bubble)
	}
	switch decided := r.reached(unwinding); {
	case ending.Err != nil:
		r.fail(fmt.Errorf("cannot start a run: %w", ending.Err))
	case !ending.Deadlocked && ending.Hung == nil, decided && !isSound(r):
	case ending.OnMutex:
		noteFrozenTime(r, left, true)
	case decided:
		noteLeak(r, left)
	case ending.Deadlocked:
		r.fail(fmt.Errorf("%w: the set-up or a check blocks; only a process may wait, or use its client", ErrHang))
		r.outcome.Stacks = left
	default:
		r.fail(fmt.Errorf("%w: a goroutine spins, or waits on something outside the simulation", ErrHang))
		r.outcome.Stacks, r.outcome.Advice = left, "Sockets, files, and channels made outside the scenario cannot be simulated."
	}
}

// noteLeak makes the goroutines that outlasted a sound run its failure.
func noteLeak(r *run, left []goruntime.Goroutine) {
	o := &r.outcome
	o.Err = fmt.Errorf("%w: it was still blocked when the run was over", errLeak)
	if p := straggler(r); p != nil {
		o.Err = fmt.Errorf("%w: process %s ignores its context, and did not return after it crashed", errLeak, p.name)
	}
	o.Stacks, o.Advice = left, "A goroutine must end when its process's Context does. Close each *zk.Conn whose events are read."
}

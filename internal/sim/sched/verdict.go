package sched

import (
	"fmt"

	"github.com/zksim/zksim/internal/sim/goruntime"
)

// judgeEnding turns a bubble that did not end well into the run's failure.
func judgeEnding(r *run, ending goruntime.Ending) {
	if ending.Hung != nil && r.world.owner != nil {
		r.overlay.ZksimFreeze(r.world.owner)
	}
	left := ending.Hung
	if ending.Deadlocked && r.observed() {
		left = goruntime.InBubble(r.bubble)
	}
	switch decided := r.reached(unwinding); {
	case ending.Err != nil:
		r.fail(fmt.Errorf("cannot start a run: %w", ending.Err))
	case !ending.Deadlocked && ending.Hung == nil, decided && !endedWell(r):
	case ending.Deadlocked && decided && r.overlay != nil: // Nothing can kill an iterator that was never stopped.
	case ending.Deadlocked && decided:
		noteLeak(r, left)
	case ending.Deadlocked:
		noteHang(r, left, "the set-up or a check blocks; only a process may wait, or use its client", "")
	case r.overlay != nil:
		noteHang(r, left, "a goroutine spins, or waits on something outside the simulation",
			"Pipes, other programs, and sockets that were opened outside the scenario cannot be simulated.")
	case ending.OnMutex:
		noteHang(r, left, "a goroutine waits on a sync.Mutex whose holder waits too", MainAdvice)
	default:
		noteHang(r, left, "a goroutine spins, or waits on a socket or a channel from outside the simulation", MainAdvice)
	}
}

func noteHang(r *run, left []goruntime.Goroutine, cause, advice string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if o := &r.outcome; o.Err == nil {
		o.Err, o.Stacks, o.Advice = fmt.Errorf("%w: %s", ErrHang, cause), left, advice
	}
}

// noteFailedTest ends a search whose run has failed the test itself, lest a thousand more do so.
func noteFailedTest(r *run) {
	if !r.watchesTest || !r.runner.shared.t.Failed() {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.outcome.Err, r.outcome.Stacks = fmt.Errorf("%w; its message is above", ErrTestFailed), nil
	if r.overlay == nil {
		r.outcome.Advice = "The run was not shrunk, and the process may have crashed. Return an error instead, or use the overlay.\n" + MainAdvice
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
	if r.overlay == nil {
		o.Advice += "\nUnder the overlay it would be killed instead.\n" + MainAdvice
	}
}

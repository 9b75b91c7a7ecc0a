package judge

import (
	"errors"
	"fmt"
)

// What can still fail a run once its steps are over.

// CleanedUp follows a function that was given to t.Cleanup, with what went wrong in it.
func (r *Run) CleanedUp(err error) {
	if r.verdict.Passed() {
		r.fail(err, "")
	}
}

// CleanupWaits is told of one that has not returned, and never will.
func (r *Run) CleanupWaits(which Part) {
	if r.verdict.Passed() {
		r.giveUp(&Blame{which, errors.New("it waits for ever, so what it would assert is not known")},
			"A cleanup must return by itself. No more steps are taken while it runs.")
	}
}

// Leaked is told of goroutines that have outlasted the run, and of the process that has not returned, if one has not.
func (r *Run) Leaked(straggler string) {
	if !r.verdict.Passed() {
		return
	}
	err := fmt.Errorf("%w: it was still blocked when the run was over", ErrLeak)
	if straggler != "" {
		err = fmt.Errorf("%w: process %s ignores its context, and did not return after it crashed", ErrLeak, straggler)
	}
	advice := "A goroutine must end when its process's Context does. Close each *zk.Conn whose events are read."
	if !r.overlaid {
		advice += "\nUnder the overlay it would be killed instead.\n" + MainAdvice
	}
	r.fail(err, advice)
}

// Deadlocked is told that the run's bubble was left with goroutines that could never move.
func (r *Run) Deadlocked(straggler string) {
	switch {
	case r.stage != decided:
		r.hangs("the set-up or a check blocks; only a process may wait, or use its client", "Do that in a World.Driver.")
	case !r.overlaid: // Under the overlay it is an iterator that was never stopped, which nothing can kill.
		r.Leaked(straggler)
	}
}

// Hung is told that the run has stood still in real time, and whether a goroutine waits on a mutex.
func (r *Run) Hung(onMutex bool) {
	switch {
	case r.stage == decided && !r.verdict.Passed():
	case r.overlaid:
		r.hangs("a goroutine spins, or waits on something outside the simulation",
			"Pipes, other programs, and sockets that were opened outside the scenario cannot be simulated.")
	case onMutex:
		r.hangs("a goroutine waits on a sync.Mutex whose holder waits too", MainAdvice)
	default:
		r.hangs("a goroutine spins, or waits on a socket or a channel from outside the simulation", MainAdvice)
	}
}

func (r *Run) hangs(cause, advice string) { r.giveUp(fmt.Errorf("%w: %s", ErrHang, cause), advice) }

// Interrupted precedes Deadlocked or Hung, with what had gone wrong before, if anything.
func (r *Run) Interrupted(err error) {
	if r.stage != decided {
		r.fail(err, "")
	}
}

// TestFailed is told that the run has failed the test itself. That overrules any other
// verdict and ends the search, lest a thousand more runs do so.
func (r *Run) TestFailed() {
	r.verdict = Verdict{}
	advice := ""
	if !r.overlaid {
		advice = "The run was not shrunk, and the process may have crashed. Return an error instead, or use the overlay.\n" + MainAdvice
	}
	r.fail(fmt.Errorf("%w; its message is above", ErrTestFailed), advice)
}

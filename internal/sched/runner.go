package sched

import (
	"sync/atomic"
	"testing"

	"github.com/zksim/zksim/internal/goruntime"
	"github.com/zksim/zksim/internal/network"
)

// Shared is what the runners of one search have in common.
type Shared struct {
	T *testing.T // only to open bubbles
	// Solo is entered for whatever needs goroutines to take their turns in a fixed order.
	Solo goruntime.SingleProcessor

	polls     atomic.Bool
	tied      atomic.Bool // a solo run had calls that were alike
	abandoned atomic.Int32
}

// Overlaid reports whether the program was built with the overlay.
func (s *Shared) Overlaid() bool { return goruntime.OverlayOf(s.T) != nil }

// Polls reports whether the search has met a wait on a mutex.
func (s *Shared) Polls() bool { return s.polls.Load() }

// mode is a copy of the search's state as a run began.
type mode struct {
	polls         bool // for quiescence, as synctest.Wait cannot see a wait on a mutex
	ordersCallers bool // calls that are alike are told apart by their goroutines, which is slow
	dropsFaults   bool
}

// Runner makes runs one after another.
type Runner struct {
	shared  *Shared
	bubbles *goruntime.Bubbles
	spare   buffers
}

// buffers pass from each run to the next.
type buffers struct {
	moves   []network.Move
	options []Option
	choices []Choice
}

// NewRunner returns a runner, which must be closed.
func NewRunner(shared *Shared) *Runner {
	return &Runner{shared: shared, bubbles: goruntime.NewBubbles(shared.T)}
}

// Close ends the runner's goroutine.
func (rn *Runner) Close() { rn.bubbles.Close() }

// Run makes a run. The outcome's choices are valid until the next.
func (rn *Runner) Run(job Job) Outcome {
	r, ending := rn.attempt(job)
	for rn.learnsFrom(r, ending) {
		r, ending = rn.attempt(job)
	}
	judgeEnding(r, ending)
	r.mu.Lock()
	outcome := r.outcome
	for i := 0; outcome.Err != nil && i < len(r.processes); i++ {
		outcome.Names = append(outcome.Names, r.processes[i].name)
	}
	r.mu.Unlock()
	job.Chooser.End(&outcome)
	return outcome
}

func (rn *Runner) attempt(job Job) (*run, goruntime.Ending) {
	s := rn.shared
	s.Solo.Collect()
	r := &run{Job: job, runner: rn, moves: rn.spare.moves, options: rn.spare.options}
	r.outcome = Outcome{Choices: rn.spare.choices[:0], Seed: job.Seed}
	if job.NewObserver != nil {
		r.outcome.Observer = job.NewObserver()
	}
	r.mode = mode{polls: s.polls.Load(), ordersCallers: s.tied.Load(), dropsFaults: s.abandoned.Load() >= maxAbandoned && !r.observed()}
	r.task.Body = r.main
	job.Chooser.Begin()

	ending := rn.bubbles.Run(&r.task)
	if ending.Hung == nil {
		rn.spare = buffers{r.moves, r.options, r.outcome.Choices}
	} else {
		rn.spare = buffers{}
		s.abandoned.Add(1)
	}
	return r, ending
}

// learnsFrom reports whether the search has changed its mode, and r is to be made again.
func (rn *Runner) learnsFrom(r *run, ending goruntime.Ending) bool {
	s := rn.shared
	switch {
	case ending.OnMutex && !r.mode.polls:
		s.Solo.Enter()
		s.polls.Store(true)
		return true
	case ending.Hung == nil && !r.mode.ordersCallers && s.Solo.Entered() && !s.Overlaid() && r.net != nil && r.net.Tied():
		s.tied.Store(true)
		return true
	}
	return false
}

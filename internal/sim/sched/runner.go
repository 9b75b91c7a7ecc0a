package sched

import (
	"sync/atomic"
	"testing"

	"github.com/zksim/zksim/internal/sim/goruntime"
)

// Shared is what the runners of one search have in common.
type Shared struct {
	// Solo is entered for goroutines to take their turns in a fixed order without the overlay.
	Solo goruntime.SingleProcessor

	t    *testing.T
	tied atomic.Bool // a solo run had calls that were alike
}

// NewShared is for one search. It needs t only to open bubbles, and to notice if a run fails it.
func NewShared(t *testing.T) *Shared {
	s := &Shared{t: t}
	if !s.Overlaid() {
		goruntime.PrepareOutside(t)
	}
	return s
}

// Overlaid reports whether the program was built with the overlay.
func (s *Shared) Overlaid() bool { return goruntime.OverlayOf(s.t) != nil }

// Runner makes runs one after another.
type Runner struct {
	shared  *Shared
	bubbles *goruntime.Bubbles
	spare   buffers
}

// buffers pass from each run to the next.
type buffers struct {
	options []Option
	choices []Choice
}

// NewRunner returns a runner, which must be closed.
func NewRunner(shared *Shared) *Runner {
	return &Runner{shared: shared, bubbles: goruntime.NewBubbles(shared.t)}
}

// Close ends the runner's goroutine.
func (rn *Runner) Close() { rn.bubbles.Close() }

// Run makes a run. The outcome's choices are valid until the next.
func (rn *Runner) Run(job Job) Outcome {
	r, ending := rn.attempt(job)
	if rn.learnsFrom(r, ending) {
		r, ending = rn.attempt(job)
	}
	judgeEnding(r, ending)
	noteFailedTest(r)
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
	r := &run{Job: job, runner: rn, options: optionList{all: rn.spare.options[:0]}}
	r.outcome = Outcome{
		Choices: rn.spare.choices[:0], Seed: job.Seed, Members: job.Setting.Members, Layout: job.Setting.Layout,
		Retirements: job.Retirements, ServiceTime: job.Setting.ServiceTime,
	}
	if job.NewObserver != nil {
		r.outcome.Observer = job.NewObserver()
	}
	r.overlay, r.ordersCallers = goruntime.OverlayOf(s.t), s.tied.Load()
	r.watchesTest = !s.t.Failed()
	r.task.Body = r.main
	job.Chooser.Begin()

	ending := rn.bubbles.Run(&r.task)
	if ending.Hung == nil {
		rn.spare = buffers{r.options.all, r.outcome.Choices}
	} else {
		rn.spare = buffers{}
	}
	return r, ending
}

// learnsFrom reports whether the search has changed its mode, and r is to be made again.
func (rn *Runner) learnsFrom(r *run, ending goruntime.Ending) bool {
	s := rn.shared
	if ending.Hung != nil || r.watchesTest && s.t.Failed() || r.ordersCallers || !s.Solo.Entered() || r.net == nil || !r.net.Tied() {
		return false
	}
	s.tied.Store(true)
	return true
}

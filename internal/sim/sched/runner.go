package sched

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/lockstep"
	"github.com/zksim/zksim/internal/sim/rules"
)

// Shared is what the runners of one search have in common.
type Shared struct {
	// Solo is entered for goroutines to take their turns in a fixed order without the overlay.
	Solo goruntime.SingleProcessor

	t             *testing.T
	tied          atomic.Bool // a solo run had calls that were alike
	cleanupWaited atomic.Bool // for a process that had been ended

	setting  Setting // of the run for the norms
	learning sync.Once
	norms    atomic.Pointer[rules.Norms]
}

// NewShared is for one search. It needs t only to open bubbles, and to notice if a run fails it.
func NewShared(t *testing.T, setting Setting) *Shared {
	s := &Shared{t: t, setting: setting}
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

// runners counts those that are open, in all searches.
var runners atomic.Int32

// NewRunner returns a runner, which must be closed.
func NewRunner(shared *Shared) *Runner {
	runners.Add(1)
	return &Runner{shared: shared, bubbles: goruntime.NewBubbles(shared.t)}
}

// Close ends the runner's goroutine.
func (rn *Runner) Close() {
	runners.Add(-1)
	rn.bubbles.Close()
}

// Run makes a run. The outcome's choices are valid until the next.
func (rn *Runner) Run(job Job) Outcome {
	r, ending := rn.attempt(job)
	for buildsFor(r, ending) {
		r, ending = rn.attempt(job)
	}
	if rn.learnsFrom(r, ending) {
		r, ending = rn.attempt(job)
	}
	if ending.Hung == nil && r.historian != nil && r.historian.lacksNorms && !r.testFailed() {
		rn.learnNorms(job.Scenario)
		return rn.Run(job)
	}
	outcome := conclude(r, ending)
	job.Chooser.End(&outcome)
	return outcome
}

// conclude tells the judge how a run's bubble has ended.
func conclude(r *run, ending goruntime.Ending) Outcome {
	outcome := r.outcome
	if ending.Err != nil {
		outcome.Verdict = judge.Inconclusive(fmt.Errorf("cannot start a run: %w", ending.Err), "")
		return outcome
	}
	j, fleet, left := &r.judge, r.world.fleet, ending.Hung
	if ending.Hung != nil { // Its scheduler may yet go on, and so keeps its own judge.
		fleet.Freeze()
		j = cmp.Or(r.stopped.Load(), new(judge.NewRun(r.Setting.Limits, r.overlay != nil)))
	}
	j.Interrupted(fleet.TakeError())
	switch {
	case ending.Hung != nil:
		j.Hung(ending.OnMutex)
	case ending.Deadlocked:
		j.Deadlocked(fleet.Straggler())
	}
	if ending.Deadlocked && outcome.Observer != nil {
		left = goruntime.InBubble(r.reporter.scene.bubble)
	}
	if r.testFailed() {
		j.TestFailed()
	}
	outcome.Verdict = j.Verdict()
	if err := outcome.Err; left != nil && outcome.Stacks == nil && (errors.Is(err, judge.ErrHang) || errors.Is(err, judge.ErrLeak)) {
		outcome.Stacks = left
	}
	for i := 0; (outcome.Err != nil || outcome.Findings != nil) && i < len(fleet.Machines()); i++ {
		outcome.Names = append(outcome.Names, fleet.Machines()[i].Name)
	}
	return outcome
}

func (rn *Runner) attempt(job Job) (*run, goruntime.Ending) {
	s := rn.shared
	s.Solo.Collect()
	r := &run{Job: job, norms: s.norms.Load(), beat: rn.bubbles.Beat, judge: judge.NewRun(job.Setting.Limits, s.Overlaid())}
	r.view.options.all = rn.spare.options[:0]
	r.outcome = Outcome{
		Choices: rn.spare.choices[:0], Plan: job.Plan, Members: job.Setting.Members, Layout: job.Setting.Layout,
		ServiceTime: job.Setting.ServiceTime, ExtraTime: job.Setting.ExtraTime,
	}
	if job.NewObserver != nil {
		r.outcome.Observer = job.NewObserver()
	}
	r.overlay, r.ordersCallers, r.cleansUpFirst = goruntime.OverlayOf(s.t), s.tied.Load(), s.cleanupWaited.Load()
	hadFailed := s.t.Failed()
	r.testFailed = func() bool { return !hadFailed && s.t.Failed() }
	r.watch.IsAlone = runners.Load() == 1
	r.task.Body, r.task.IsExcused = r.main, r.watch.Look
	job.Chooser.Begin()

	ending := rn.bubbles.Run(&r.task)
	if r.world != nil {
		r.world.fleet.Release()
	}
	if ending.Hung == nil {
		rn.spare = buffers{r.view.options.all, r.outcome.Choices}
	} else {
		rn.spare = buffers{}
	}
	return r, ending
}

// buildsFor builds the programs that r has lacked, and reports whether there were any.
func buildsFor(r *run, ending goruntime.Ending) bool {
	if ending.Hung != nil || r.world == nil || r.testFailed() {
		return false
	}
	for _, pkg := range r.world.fleet.Unbuilt() {
		_, _ = lockstep.Build(pkg) // The next attempt reports an error.
	}
	return len(r.world.fleet.Unbuilt()) > 0
}

// learnsFrom reports whether the search has changed its mode, and r is to be made again.
func (rn *Runner) learnsFrom(r *run, ending goruntime.Ending) bool {
	s := rn.shared
	if ending.Hung == nil && r.cleanupWaited && !r.cleansUpFirst {
		s.cleanupWaited.Store(true)
		return true
	}
	if ending.Hung != nil || r.testFailed() || r.ordersCallers || !s.Solo.Entered() || r.world == nil || !r.world.net.Tied() {
		return false
	}
	s.tied.Store(true)
	return true
}

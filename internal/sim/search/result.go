package search

import (
	"maps"
	"math"
	"time"

	"github.com/zksim/zksim/internal/sim/coverage"
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/machine"
	"github.com/zksim/zksim/internal/sim/saved"
	"github.com/zksim/zksim/internal/sim/sched"
	"github.com/zksim/zksim/internal/sim/trace"
)

// Result is sim.Result.
type Result struct {
	Runs, Steps int
	Exhausted   bool
	Failures    []Failure
	FailedRuns  int
	Known       map[string]int
	Misfits     []string // the saved failures that no run has fitted
	Seed        uint64
	Faults      sched.FaultCounts
	VirtualTime time.Duration
	Coverage    coverage.Coverage
	LeftOut     LeftOut
	Advice      []Advice
	Evidence    judge.Search // if no run has failed
}

// Failure is a report, and what is kept of it.
type Failure struct {
	*trace.Report
	SavedAs string         // the saved failure that has led to it, if one has
	ToSave  *saved.Failure // nil if there is nothing new to save
}

type tally struct {
	effort
	findings          []finding
	advice            []Advice
	known             map[string]int
	misfits, refused  []string
	firstPassed       bool
	steps, failedRuns int
	evidence          judge.Search
	timers            timerTally
	locks             lockWatch
	faults            sched.FaultCounts
	elapsed           time.Duration
	coverage          coverage.Tally // of the runs that passed
	discoveries       []*token       // the runs that first made some call
}

// progressEvery is how many runs there are between two reports of progress, unless they are of programs.
const progressEvery = 16

// count adds a run of the search proper.
func (s *search) count(o *sched.Outcome) {
	t := &s.total
	t.firstPassed = t.firstPassed || t.runs == 0 && o.Err == nil
	t.add(o, s.shared.Overlaid())
	t.steps += o.Steps
	if o.Err != nil {
		t.failedRuns++
	}
	t.refused = machine.AddRefusals(t.refused, o.Refused...)
	t.timers.add(o.Timers)
	s.noteAdvice(o)
	t.evidence.Add(o.Verdict, o.HasSent, o.Goals)
	if len(o.Contentions) > 0 && t.locks.see(o.Contentions) {
		t.locks.doubtful = append(t.locks.doubtful, s.tokenOf(o))
	}
	t.elapsed += min(o.Elapsed, math.MaxInt64-t.elapsed)
	for kind, n := range o.Faults {
		t.faults[kind] += n
	}
	if o.Err == nil && t.coverage.Add(o) {
		t.discoveries = append(t.discoveries, s.tokenOf(o))
	}
	if s.cfg.Progress != nil && (t.runs%progressEvery == 0 || o.ProgramWork > 0) {
		s.cfg.Progress(s.result())
	}
}

// nameCalls repeats the runs that first made each call, to see where the calls come from.
func (s *search) nameCalls(rn *sched.Runner) {
	if s.cfg.Draw != nil || s.spoilt {
		return
	}
	for _, t := range s.total.discoveries {
		if s.deadline.endsReplays() {
			return
		}
		j := s.replayJob(t, false)
		j.NewObserver = func() sched.Observer { return coverage.Namer{Tally: &s.total.coverage} }
		if rn.Run(j).Err != nil { // Something outlives a run, and the next might hang.
			return
		}
	}
}

func (s *search) result() Result {
	t := &s.total
	var kinds []sched.Fault
	if s.cfg.Budget > 0 {
		kinds = s.cfg.kindsFor(s.cfg.Setting.Members)
	}
	return Result{
		Runs: t.runs, Steps: t.steps, Exhausted: s.exhausted,
		Seed: s.cfg.Seed, Faults: t.faults, VirtualTime: t.elapsed, Coverage: t.coverage.Coverage(kinds), Evidence: t.evidence,
		FailedRuns: t.failedRuns, Known: maps.Clone(t.known), Misfits: t.misfits,
	}
}

package search

import (
	"math"
	"time"

	"github.com/zksim/zksim/internal/sched"
	"github.com/zksim/zksim/internal/trace"
)

// Result is sim.Result.
type Result struct {
	Runs, Steps, Skipped int
	Exhausted            bool
	Failure              *trace.Report
	Seed                 uint64
	Faults               sched.FaultCounts
	VirtualTime          time.Duration
}

type tally struct {
	runs, steps, skipped int
	faults               sched.FaultCounts
	elapsed              time.Duration
}

func (t *tally) add(o *sched.Outcome) {
	one := tally{runs: 1, steps: o.Steps, faults: o.Faults, elapsed: o.Elapsed}
	if o.Skipped {
		one.skipped = 1
	}
	t.merge(&one)
}

func (t *tally) merge(other *tally) {
	t.runs, t.steps, t.skipped = t.runs+other.runs, t.steps+other.steps, t.skipped+other.skipped
	t.elapsed += min(other.elapsed, math.MaxInt64-t.elapsed)
	for kind, n := range other.faults {
		t.faults[kind] += n
	}
}

package search

import (
	"math"
	"time"

	"github.com/zksim/zksim/internal/sched"
	"github.com/zksim/zksim/internal/trace"
)

// Result is sim.Result.
type Result struct {
	Runs, Steps int
	Exhausted   bool
	Failure     *trace.Report
	Seed        uint64
	Faults      sched.FaultCounts
	VirtualTime time.Duration
}

type tally struct {
	runs, steps, messages int
	faults                sched.FaultCounts
	elapsed               time.Duration
}

func (t *tally) add(o *sched.Outcome) {
	t.merge(&tally{runs: 1, steps: o.Steps, messages: o.Messages, faults: o.Faults, elapsed: o.Elapsed})
}

func (t *tally) merge(other *tally) {
	t.runs, t.steps, t.messages = t.runs+other.runs, t.steps+other.steps, t.messages+other.messages
	t.elapsed += min(other.elapsed, math.MaxInt64-t.elapsed)
	for kind, n := range other.faults {
		t.faults[kind] += n
	}
}

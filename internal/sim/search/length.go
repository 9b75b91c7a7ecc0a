package search

import "github.com/zksim/zksim/internal/sim/sched"

// A search of the default length goes on past leastRuns until it has done defaultWork. That is a count, so a seed
// gives the same search on any machine.
const (
	leastRuns   = 1000
	defaultWork = 6_000_000 // see sched.Outcome.Work
	socketCost  = 5         // what work costs in a run with connections, whose clients do much between two steps
)

// effort is what a search has spent.
type effort struct {
	runs       int
	work       int64
	firstSteps int // of the first run, which has no fault
}

func (e *effort) add(o *sched.Outcome, overlaid bool) {
	if e.runs == 0 {
		e.firstSteps = o.Steps
	}
	work := int64(o.Work(overlaid))
	if o.Dialled {
		work *= socketCost
	}
	e.runs, e.work = e.runs+1, e.work+work
}

// wantedRuns is this shard's part of all the runs, as it looks after those so far. It is at least one.
// A small program stops sooner, at a run for each pair of its steps.
func (c *Config) wantedRuns(e *effort) int {
	runs := c.Runs
	if c.hasOwnLength && e.runs > 0 {
		affordable, pairs := defaultWork*int64(e.runs)/e.work, int64(e.firstSteps)*int64(e.firstSteps)/2
		runs = max(runs, int(min(affordable, pairs)))
	}
	return max(1, (runs-c.Shard)/c.Shards+1)
}

package search

// A search of the default length goes on past leastRuns until it has done defaultWork. That is a count, so a seed
// gives the same search on any machine. A program with few steps has few places to strike, and stops sooner.
const (
	leastRuns   = 1000
	defaultWork = 2_000_000 // see sched.Outcome.Work
	runsPerStep = 50        // of a mean run
)

// ownRuns is this shard's part of the runs that are sure to be made. It is at least one.
func (c *Config) ownRuns() int { return max(1, (c.Runs-c.Shard)/c.Shards+1) }

// wantedRuns is this shard's part of all the runs, as it looks after those so far.
func (c *Config) wantedRuns(t *tally) int {
	if !c.hasOwnLength || t.runs == 0 {
		return c.ownRuns()
	}
	affordable, useful := int64(defaultWork)*int64(t.runs)/t.work, int64(runsPerStep)*int64(t.steps)/int64(t.runs)
	return max(c.ownRuns(), int(min(affordable, useful))/c.Shards)
}

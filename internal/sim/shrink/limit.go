package shrink

import (
	"time"

	"github.com/zksim/zksim/internal/sim/sched"
)

// stepBudget is what shrinking may spend. It is a count, so a busy machine gives the same report as an idle one.
const stepBudget = 400_000

// Cutoff says why shrinking stopped with variants left to try. It is empty if it did not.
type Cutoff string

// The cutoffs.
const (
	AtLimit    Cutoff = "shrinking reached its limit"
	AtDeadline Cutoff = "go test's -timeout ended shrinking"
)

// workOf is what a run has cost, in steps. Timers take no step, yet may be most of that.
func workOf(o *sched.Outcome, overlaid bool) int {
	const setUp, connections, timersPerStep = 10, 200, 4
	work, timers := len(o.Choices)+setUp, o.TimersFired
	if o.Dialled {
		work += connections
	}
	if o.Dialled && !overlaid { // Its pings cannot be counted.
		timers = int(o.Elapsed / time.Second)
	}
	return work + timers/timersPerStep
}

// mustStop is asked ahead of each variant, and notes why that is not tried.
func (sh *shrinker) mustStop() bool {
	switch {
	case sh.IsOutOfTime():
		sh.cutoff = AtDeadline
	case sh.spent > stepBudget:
		sh.cutoff = AtLimit
	default:
		return sh.hasHung
	}
	return true
}

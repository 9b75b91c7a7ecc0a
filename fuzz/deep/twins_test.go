package deep

import (
	"os"
	"slices"
	"testing"

	"github.com/zksim/zksim/sim"
)

// inCI has the searches made in full.
var inCI = os.Getenv("CI") == "true"

// ZKSIM_RUNS turns this into a long search.
func TestTwinsPass(t *testing.T) {
	runs := 200
	if inCI {
		runs = 1000
	}
	for _, p := range slices.Concat(tuned, unseen, moreUnseen) {
		t.Run(p.name, func(t *testing.T) {
			sim.Check(t, p.scenario(variant{}), sim.Seed(*firstSeed), sim.Runs(runs), sim.Parallel(2), sim.EnforceRules())
		})
	}
}

package deep

import (
	"slices"
	"testing"

	"github.com/zksim/zksim/sim"
)

// ZKSIM_RUNS turns this into a long search.
func TestTwinsPass(t *testing.T) {
	for _, p := range slices.Concat(tuned, unseen) {
		t.Run(p.name, func(t *testing.T) {
			sim.Check(t, p.scenario(variant{}), p.options(sim.Seed(1), sim.Parallel(2))...)
		})
	}
}

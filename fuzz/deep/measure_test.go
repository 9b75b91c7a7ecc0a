package deep

import (
	"flag"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/zksim/zksim/internal/sim/search"
	"github.com/zksim/zksim/sim"
)

var (
	seeds     = flag.Int("seeds", 0, "measure the search with this many seeds")
	firstSeed = flag.Uint64("first", 1, "the first of the seeds")
	limit     = flag.Int("limit", 20_000, "give up after this many runs")
	show      = flag.Bool("show", false, "log each shrunk failure")
)

// beforeLimit is the limit with which program.before was measured.
const beforeLimit = 20_000

func unshrunk(c *search.Config) { c.Unshrunk = true }

// runsToFind has a number for each seed, sorted. A search that gave up counts as the limit.
func runsToFind(t *testing.T, p program) (runs []int, found int) {
	for seed := range uint64(*seeds) {
		result := sim.Explore(t, p.scenario(variant{flawed: true}), p.options(sim.Seed(*firstSeed+seed), sim.Runs(*limit), unshrunk)...)
		runs = append(runs, result.Runs)
		if result.Failure == nil {
			continue
		}
		found++
		if !strings.Contains(result.Failure.Err.Error(), p.says) {
			t.Errorf("another failure: %v", result.Failure)
		}
	}
	slices.Sort(runs)
	return runs, found
}

// TestRunsToFind prints the table in docs/runs-to-find.md. Its mean is all runs over all finds, so misses count,
// but is at most the limit.
func TestRunsToFind(t *testing.T) {
	if *seeds == 0 {
		t.Skip("give -seeds")
	}
	for _, set := range sets {
		t.Run(set.name, func(t *testing.T) {
			var measured, early int
			var logGain float64
			for _, p := range set.programs {
				t.Run(p.name, func(t *testing.T) {
					runs, found := runsToFind(t, p)
					total := 0
					for _, n := range runs {
						total += n
					}
					mean := min(float64(total)/float64(max(found, 1)), float64(*limit))
					within, _ := slices.BinarySearch(runs, min(1001, *limit))
					measured, early, logGain = measured+1, early+within, logGain+math.Log(float64(min(p.before, beforeLimit))/mean)
					fmt.Printf("%-18s before %6d, now %6.0f; found %d, within 1,000 runs %d, of %d: %v\n", p.name, p.before, mean, found, within, *seeds, runs)
				})
			}
			fmt.Printf("%s: %.1f times fewer runs; %d%% within 1,000\n", set.name, math.Exp(logGain/float64(measured)), 100*early/max(measured**seeds, 1))
		})
	}
}

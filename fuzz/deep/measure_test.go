package deep

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zksim/zksim/sim"
)

var (
	seeds     = flag.Int("seeds", 0, "measure the search with this many seeds")
	firstSeed = flag.Uint64("first", 1, "the first of the seeds")
	noOption  = flag.Bool("no-option", false, "leave out Ensemble")
	show      = flag.Bool("show", false, "log each shrunk failure")
)

// score counts searches.
type score struct{ all, found, early, lean int }

func (s *score) add(other score) {
	*s = score{s.all + other.all, s.found + other.found, s.early + other.early, s.lean + other.lean}
}

func (s score) String() string {
	return fmt.Sprintf("of %d, found %d, within 1,000 runs %d, with no fault to spare %d", s.all, s.found, s.early, s.lean)
}

// measure makes a default search for p's flaw with each seed.
func measure(t *testing.T, p program, seeds int) (s score) {
	var runs, faults []int
	for seed := range uint64(seeds) {
		options := []sim.Option{sim.Seed(*firstSeed + seed)}
		if !*noOption {
			options = append(options, sim.Ensemble(p.members))
		}
		result := sim.Explore(t, p.scenario(variant{flawed: true}), options...)
		s.all++
		f := result.Failure
		if f == nil {
			continue
		}
		if !strings.Contains(f.Err.Error(), p.says) {
			t.Errorf("another failure: %v", f)
			continue
		}
		if *show {
			t.Log(f)
		}
		s.found++
		if result.Runs <= 1000 {
			s.early++
		}
		if faultsIn(f) <= p.faults {
			s.lean++
		}
		runs, faults = append(runs, result.Runs), append(faults, faultsIn(f))
	}
	slices.Sort(runs)
	t.Logf("%v; runs %v; faults %v, of %d needed", s, runs, faults, p.faults)
	return s
}

func measureAll(t *testing.T, programs []program, seeds int) (total score) {
	for _, p := range programs {
		t.Run(p.name, func(t *testing.T) { total.add(measure(t, p, seeds)) })
	}
	t.Log(total)
	return total
}

// TestRunsToFind logs the figures of docs/runs-to-find.md.
func TestRunsToFind(t *testing.T) {
	if *seeds == 0 {
		t.Skip("give -seeds")
	}
	for _, set := range sets {
		t.Run(set.name, func(t *testing.T) { measureAll(t, set.programs, *seeds) })
	}
}

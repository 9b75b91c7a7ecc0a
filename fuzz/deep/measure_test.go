package deep

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zksim/zksim/internal/sim/saved"
	"github.com/zksim/zksim/internal/testkit/simtest"
	"github.com/zksim/zksim/sim"
)

var (
	seeds     = flag.Int("seeds", 0, "measure the search with this many seeds")
	firstSeed = flag.Uint64("first", 1, "the first of the seeds")
	noOption  = flag.Bool("no-option", false, "leave out Ensemble")
	show      = flag.Bool("show", false, "log each shrunk failure")
)

// score counts searches.
type score struct {
	all, found int
	early      int // within 1,000 runs
	lean       int // the report has no fault to spare
	fewest     int // it has no more than the bug needs, by any way
}

func (s *score) add(other score) {
	*s = score{s.all + other.all, s.found + other.found, s.early + other.early, s.lean + other.lean, s.fewest + other.fewest}
}

func (s score) String() string {
	return fmt.Sprintf("of %d, found %d, within 1,000 runs %d, with no fault to spare %d, with the fewest %d", s.all, s.found, s.early, s.lean, s.fewest)
}

// faultsOf lists the steps of a saved failure that are faults.
func faultsOf(f *saved.Failure) (steps []int) {
	for i, step := range f.Steps {
		if step.Fault != "" {
			steps = append(steps, i)
		}
	}
	return steps
}

// hasFaultToSpare leaves out each in turn. It follows what is left as a saved failure, in many schedules, and so owes nothing to the shrinker.
func hasFaultToSpare(t *testing.T, p program, f *saved.Failure, options []sim.Option) bool {
	return slices.ContainsFunc(faultsOf(f), func(i int) bool {
		weaker := &saved.Failure{Header: f.Header, Steps: slices.Clone(f.Steps)}
		if i+1 < len(f.Steps) {
			weaker.Steps[i+1].After += f.Steps[i].After
		}
		weaker.Steps = slices.Delete(weaker.Steps, i, i+1)
		err := simtest.FoundBy(t, p.scenario(variant{flawed: true}), weaker, options...)
		return err != nil && strings.Contains(err.Error(), p.says)
	})
}

// measure makes a default search for p's flaw with each seed.
func measure(t *testing.T, p program, seeds int) (s score) {
	var runs, faults []int
	for seed := range uint64(seeds) {
		options := []sim.Option{sim.Seed(*firstSeed + seed)}
		if !*noOption {
			options = append(options, sim.Ensemble(p.members))
		}
		result := simtest.Search(t, p.scenario(variant{flawed: true}), nil, options...)
		s.all++
		if len(result.Failures) == 0 {
			continue
		}
		f := result.Failures[0]
		if !strings.Contains(f.Err.Error(), p.says) {
			t.Errorf("another failure: %v", f.Report)
			continue
		}
		if *show {
			t.Log(f.Report)
		}
		s.found++
		if result.Runs <= 1000 {
			s.early++
		}
		if !hasFaultToSpare(t, p, f.ToSave, options) {
			s.lean++
		}
		count := len(faultsOf(f.ToSave))
		if count <= p.faults {
			s.fewest++
		}
		runs, faults = append(runs, result.Runs), append(faults, count)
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

// TestTheDefaultSearchFindsUnseenBugs is the measure with one seed, and so with room for chance.
func TestTheDefaultSearchFindsUnseenBugs(t *testing.T) {
	if !inCI {
		t.Skip("set CI=true")
	}
	s := measureAll(t, slices.Concat(unseen, moreUnseen), 1)
	if s.found < s.all-2 || s.early < s.all-5 || s.lean < s.found-2 {
		t.Error(s)
	}
}

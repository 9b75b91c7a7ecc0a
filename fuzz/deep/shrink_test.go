package deep

import (
	"slices"
	"strings"
	"testing"

	"github.com/zksim/zksim/sim"
)

// shrunk finds p's flaw, and checks that the report replays.
func shrunk(t *testing.T, p program, quiet bool, seed uint64) *sim.Failure {
	scenario := p.scenario(variant{flawed: true, quiet: quiet})
	f := sim.Explore(t, scenario, sim.Ensemble(p.members), sim.Seed(seed), sim.Runs(20_000)).Failure
	if f == nil || !strings.Contains(f.Err.Error(), p.says) {
		t.Fatalf("seed %d: %v", seed, f)
	}
	if again := sim.Explore(t, scenario, sim.Replay(f.Token)).Failure; again.Trace.String() != f.Trace.String() || again.Details != f.Details {
		t.Fatalf("found %v\nbut the replay gave %v", f, again)
	}
	return f
}

func faultsIn(f *sim.Failure) (count int) {
	for _, step := range f.Trace {
		if step.Kind == sim.StepFault {
			count++
		}
	}
	return count
}

// quietLike is a report without bystanders that has no more faults than busy. The shrinker
// gives any number of steps for one fault less, so one with more would be no measure.
func quietLike(t *testing.T, p program, busy *sim.Failure, seed uint64) *sim.Failure {
	const tries = 10
	for try := range uint64(tries) {
		if f := shrunk(t, p, true, seed+try); faultsIn(f) <= faultsIn(busy) {
			return f
		}
	}
	t.Fatalf("no report without bystanders has as few faults as %v", busy)
	return nil
}

// The programs whose flaws are found in a moment, and those that CI has time for too.
var (
	quick  = []string{"kafka-epoch", "solr-overseer", "kafka-reregister", "hbase-claim"}
	slower = []string{"flink-duel", "pulsar-unload", "two-phase", "milvus-ddl"}
)

// With -seeds it compares medians, and with -v prints them.
func TestBystandersAreShrunkAway(t *testing.T) {
	for _, set := range sets {
		for _, p := range set.programs {
			t.Run(set.name+"/"+p.name, func(t *testing.T) {
				if *seeds == 0 && !slices.Contains(quick, p.name) && (!inCI || !slices.Contains(slower, p.name)) {
					t.Skip("give -seeds")
				}
				var busy, quiet []int
				for seed := range uint64(max(*seeds, 1)) {
					f := shrunk(t, p, false, *firstSeed+seed)
					if *show {
						t.Log(f)
					}
					busy, quiet = append(busy, len(f.Trace)), append(quiet, len(quietLike(t, p, f, *firstSeed+seed).Trace))
				}
				slices.Sort(busy)
				slices.Sort(quiet)
				t.Logf("steps with bystanders: %v; without: %v", busy, quiet)
				if 2*busy[len(busy)/2] > 3*quiet[len(quiet)/2] {
					t.Error("that is more than one and a half times as many")
				}
			})
		}
	}
}

// The search often comes to these flaws by a long way, on which no one fault can be left out.
func TestAReportTakesTheShortWay(t *testing.T) {
	for _, p := range tuned {
		if !slices.Contains([]string{"kafka-epoch", "pulsar-unload", "two-phase"}, p.name) {
			continue
		}
		for seed := range uint64(3) {
			if f := shrunk(t, p, false, seed+1); faultsIn(f) > p.faults {
				t.Errorf("%s, seed %d: %v", p.name, seed+1, f)
			}
		}
	}
}

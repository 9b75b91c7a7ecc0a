package scenarios_test

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/sim/scenarios"
)

func with(s scenarios.Scenario, opts ...sim.Option) []sim.Option {
	return slices.Concat(s.Options, []sim.Option{sim.Seed(1), sim.Parallel(2)}, opts)
}

func usesStockClient(s scenarios.Scenario) bool { return strings.HasPrefix(s.Name, "go-zookeeper") }

// inFull is for CI, and for printing figures. Otherwise the searches are short, so that go test stays quick.
func inFull() bool { return os.Getenv("CI") == "true" || testing.Verbose() }

// ZKSIM_RUNS and ZKSIM_SEED turn this into a long search.
func TestRecipesPass(t *testing.T) {
	for _, s := range scenarios.All() {
		opts := with(s)
		switch {
		case inFull():
		case strings.HasPrefix(s.Name, "shipped-"):
			opts = with(s, sim.Runs(6))
		default:
			opts = with(s, sim.Runs(150))
		}
		if !s.Flawed {
			t.Run(s.Name, func(t *testing.T) { sim.Check(t, s.Run, opts...) })
		}
	}
}

func TestTwinsPass(t *testing.T) {
	for _, s := range scenarios.All() {
		runs := 1000
		if usesStockClient(s) {
			runs = 100
		}
		if s.Flawed {
			t.Run(s.Name, func(t *testing.T) { sim.Check(t, s.Twin, with(s, sim.Runs(runs), sim.EnforceRules())...) })
		}
	}
}

// With -v this prints the table in docs/runs-to-find.md.
func TestFlawsAreFoundWithEverySeed(t *testing.T) {
	for _, s := range scenarios.All() {
		if !s.Flawed {
			continue
		}
		t.Run(s.Name, func(t *testing.T) {
			seeds, runsAllowed, stepsAllowed := 20, 1000, 70
			if usesStockClient(s) {
				seeds, runsAllowed = 2, 20_000
			} else if s.Name == "watch-before-exists" {
				runsAllowed, stepsAllowed = 100, 20
			}
			if !inFull() {
				seeds = 1 + seeds/10
			}
			var runs, steps []int
			for seed := range uint64(seeds) {
				result := sim.Explore(t, s.Run, with(s, sim.Seed(seed), sim.Runs(runsAllowed))...)
				f := result.Failure
				if f == nil {
					t.Fatalf("not found in %v", result)
				}
				if len(f.Trace) > stepsAllowed {
					t.Errorf("seed %d: want at most %d steps, got %v", seed, stepsAllowed, f)
				}
				if again := sim.Explore(t, s.Run, sim.Replay(f.Token)).Failure; again.Err.Error() != f.Err.Error() || again.Trace.String() != f.Trace.String() {
					t.Fatalf("seed %d: found %v\nbut the replay gave %v", seed, f, again)
				}
				runs, steps = append(runs, result.Runs), append(steps, len(f.Trace))
			}
			slices.Sort(runs)
			slices.Sort(steps)
			t.Logf("runs to find: median %d, most %d; shrunk steps: median %d, most %d", runs[seeds/2], runs[seeds-1], steps[seeds/2], steps[seeds-1])
		})
	}
}

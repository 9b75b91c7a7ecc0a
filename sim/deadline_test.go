package sim_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/sim"
)

// underTimeout runs search in a process of its own, with a short -timeout, and wants it to fail with a report.
func underTimeout(t *testing.T, report string, search func()) {
	if os.Getenv("ZKSIM_TEST_CHILD") != "" {
		search()
		return
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=4s")
	child.Env = append(os.Environ(), "ZKSIM_TEST_CHILD=1", "ZKSIM_RUNS=", "ZKSIM_SEED=")
	out, err := child.CombinedOutput()
	if err == nil || strings.Contains(string(out), "test timed out") || !regexp.MustCompile(report).Match(out) {
		t.Errorf("%v, and want %s in:\n%s", err, report, out)
	}
}

func makeCalls(p *sim.Process, count int) {
	for range count {
		_, _, _ = p.Client().Exists("/")
	}
}

func TestASearchEndsBeforeTheTimeout(t *testing.T) {
	underTimeout(t, `inconclusive: go test's -timeout ended the search after run \d+ of 1000000000, with seed 7`, func() {
		sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
			makeCalls(p, 1)
			return nil
		}), sim.Runs(1e9), sim.Seed(7), sim.Parallel(2))
	})
}

func TestAnExhaustiveSearchEndsBeforeTheTimeout(t *testing.T) {
	underTimeout(t, `inconclusive: go test's -timeout ended the search after run \d+, with seed`, func() {
		sim.Check(t, func(w *sim.World) {
			for _, name := range []string{"a", "b", "c"} {
				w.Go(name, func(p *sim.Process) error {
					makeCalls(p, 20)
					return nil
				})
			}
		}, noFaults, sim.Exhaustive())
	})
}

func TestShrinkingEndsBeforeTheTimeout(t *testing.T) {
	underTimeout(t, `(?s)the planted bug.*\(go test's -timeout ended shrinking\).*ZKSIM_REPLAY=`, func() {
		t.Chdir(t.TempDir())                               // The failure is saved there.
		realTime := time.NewTicker(100 * time.Millisecond) // It is made outside the bubble, so it slows each run.
		defer realTime.Stop()
		ticks := make(chan struct{})
		go func() {
			for range realTime.C {
				ticks <- struct{}{}
			}
		}()
		sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
			<-ticks
			makeCalls(p, 100)
			return errBug
		}), noFaults)
	})
}

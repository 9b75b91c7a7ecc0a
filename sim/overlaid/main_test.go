// Package overlaid tests the simulator under the overlay.
package overlaid

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/sched"
	"github.com/zksim/zksim/internal/search"
	"github.com/zksim/zksim/sim"
)

func TestMain(m *testing.M) { sim.Main(m) }

var (
	open     = zk.WorldACL(zk.PermAll)
	errBug   = errors.New("the planted bug")
	noFaults = sim.Faults(0)
)

// inCI gives the long searches all their runs.
var inCI = os.Getenv("CI") == "true"

func bugIf(broken bool) error {
	if broken {
		return errBug
	}
	return nil
}

// alone is a scenario of one process, named a.
func alone(run func(*sim.World, *sim.Process) error) sim.Scenario {
	return func(w *sim.World) { w.Go("a", func(p *sim.Process) error { return run(w, p) }) }
}

// call makes one request, whatever comes of it.
func call(p *sim.Process) { _, _, _ = p.Client().Exists("/") }

func mustFail(t *testing.T, s sim.Scenario, opts ...sim.Option) *sim.Failure {
	t.Helper()
	result := sim.Explore(t, s, append([]sim.Option{sim.Seed(1)}, opts...)...)
	if result.Failure == nil {
		t.Fatalf("no failure in %v", result)
	}
	if errors.Is(result.Failure.Err, sim.ErrNondeterministic) {
		t.Fatal(result.Failure)
	}
	return result.Failure
}

func wantIs(t *testing.T, f *sim.Failure, target error) {
	t.Helper()
	if !errors.Is(f.Err, target) {
		t.Fatalf("want %q, got %v", target, f)
	}
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func replayEach(t *testing.T, s sim.Scenario, runs int) {
	t.Helper()
	cfg := search.Defaults()
	cfg.Runs = runs
	err := cfg.Complete()
	if err == nil {
		err = search.VerifyReplays(t, func(w *sched.World) { s((*sim.World)(w)) }, cfg)
	}
	if err != nil {
		t.Fatal(err)
	}
}

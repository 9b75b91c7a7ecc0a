package sim_test

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/sim/scenarios"
)

var (
	open     = zk.WorldACL(zk.PermAll)
	errBug   = errors.New("the planted bug")
	noFaults = sim.Faults(0)
)

// inCIOr is the number of seeds or runs for CI, or else a smaller one that keeps go test quick.
func inCIOr(full, quick int) int {
	if os.Getenv("CI") == "true" {
		return full
	}
	return quick
}

// alone is a scenario of one process, named a.
func alone(run func(*sim.World, *sim.Process) error) sim.Scenario {
	return func(w *sim.World) { w.Go("a", func(p *sim.Process) error { return run(w, p) }) }
}

func builtIn(tb testing.TB, name string) sim.Scenario {
	s, ok := scenarios.Find(name)
	if !ok {
		tb.Fatalf("no scenario %s", name)
	}
	return s.Run
}

func mustFail(t *testing.T, s sim.Scenario, opts ...sim.Option) *sim.Failure {
	t.Helper()
	result := sim.Explore(t, s, append([]sim.Option{sim.Seed(1)}, opts...)...)
	if result.Failure == nil {
		t.Fatalf("no failure in %v", result)
	}
	return result.Failure
}

func wantIs(t *testing.T, f *sim.Failure, target error) {
	t.Helper()
	if !errors.Is(f.Err, target) || target != sim.ErrNondeterministic && errors.Is(f.Err, sim.ErrNondeterministic) { //nolint:errorlint // It is the target that is compared.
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

func wantNoText(t *testing.T, text, unwanted string) {
	t.Helper()
	if strings.Contains(text, unwanted) {
		t.Errorf("%q is in:\n%s", unwanted, text)
	}
}

func faultSteps(f *sim.Failure) (count int) {
	for _, s := range f.Trace {
		if s.Kind == sim.StepFault {
			count++
		}
	}
	return count
}

// leaksGoroutines moves a test to a process of its own, and is true there. What
// it abandons would slow every later stack dump.
func leaksGoroutines(t *testing.T) bool {
	if os.Getenv("ZKSIM_TEST_CHILD") != "" {
		return true
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v")
	child.Env = append(os.Environ(), "ZKSIM_TEST_CHILD=1")
	if out, err := child.CombinedOutput(); err != nil || !strings.Contains(string(out), "--- PASS: "+t.Name()) {
		t.Errorf("%v:\n%s", err, out)
	}
	return false
}

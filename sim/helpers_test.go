package sim_test

import (
	"errors"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/simtest"
	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/sim/scenarios"
)

var (
	open     = zk.WorldACL(zk.PermAll)
	errBug   = errors.New("the planted bug")
	noFaults = sim.Faults(0)

	inCIOr   = simtest.InCIOr
	alone    = simtest.Alone
	mustFail = simtest.MustFail
	wantIs   = simtest.WantIs
	wantText = simtest.WantText
)

func builtIn(tb testing.TB, name string) sim.Scenario {
	s, ok := scenarios.Find(name)
	if !ok {
		tb.Fatalf("no scenario %s", name)
	}
	return s.Run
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

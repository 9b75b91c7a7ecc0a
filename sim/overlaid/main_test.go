// Package overlaid tests the simulator under the overlay.
package overlaid

import (
	"errors"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/sim/sched"
	"github.com/zksim/zksim/internal/sim/search"
	"github.com/zksim/zksim/internal/testkit/simtest"
	"github.com/zksim/zksim/sim"
)

func TestMain(m *testing.M) { sim.Main(m) }

var (
	open     = zk.WorldACL(zk.PermAll)
	errBug   = errors.New("the planted bug")
	noFaults = sim.Faults(0)

	inCIOr   = simtest.InCIOr
	alone    = simtest.Alone
	wantIs   = simtest.WantIs
	wantText = simtest.WantText
)

func bugIf(broken bool) error {
	if broken {
		return errBug
	}
	return nil
}

// call makes one request, whatever comes of it.
func call(p *sim.Process) { _, _, _ = p.Client().Exists("/") }

// mustFail wants a failure that repeats, as every one does under the overlay.
func mustFail(t *testing.T, s sim.Scenario, opts ...sim.Option) *sim.Failure {
	t.Helper()
	f := simtest.MustFail(t, s, opts...)
	if errors.Is(f.Err, sim.ErrNondeterministic) {
		t.Fatal(f)
	}
	return f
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

const thisPackage = "github.com/zksim/zksim/sim/overlaid."

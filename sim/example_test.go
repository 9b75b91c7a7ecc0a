package sim_test

import (
	"errors"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim"
)

// A retried create adds its job twice if the first reply is lost.
func enqueueOnce(w *sim.World) {
	acl := zk.WorldACL(zk.PermAll)
	_, _ = w.Admin().Create("/jobs", nil, 0, acl)
	w.Go("producer", func(p *sim.Process) error {
		for {
			_, err := p.Client().Create("/jobs/job-", nil, zk.FlagSequence, acl)
			if !errors.Is(err, zk.ErrConnectionClosed) && !errors.Is(err, zk.ErrNoServer) {
				return err
			}
		}
	})
	w.Finally(func() error {
		if jobs, _, _ := w.Admin().Children("/jobs"); len(jobs) > 1 {
			return errors.New("the job was queued twice")
		}
		return nil
	})
}

func TestARetryQueuesTwice(t *testing.T) {
	f := mustFail(t, enqueueOnce)
	wantText(t, f.String(), "queued twice", "FAULT disconnect, which loses create")
	t.Log(f, f.Token)
}

func ExampleCheck() {
	_ = func(t *testing.T) { // A test.
		sim.Check(t, enqueueOnce, sim.Faults(1, sim.Disconnect), sim.Exhaustive())
	}
}

func ExampleKnown() {
	_ = func(t *testing.T) { // A test that passes, unless there is another bug.
		sim.Check(t, enqueueOnce, sim.KeepGoing(), sim.Known("queued twice"))
	}
}

func ExampleExplore() {
	_ = func(t *testing.T) { // A test that a known flaw is still caught.
		if result := sim.Explore(t, enqueueOnce, sim.Seed(1)); result.Failure == nil {
			t.Errorf("not caught in %v", result)
		}
	}
}

func TestThePackageExample(t *testing.T) {
	sim.Check(t, func(w *sim.World) {
		for _, name := range []string{"a", "b"} {
			w.Go(name, func(p *sim.Process) error {
				return recipes.CreatePath(p.Context(), p.Client(), "/app/"+name)
			})
		}
	})
}

package main

import (
	"errors"
	"testing"

	"github.com/zksim/zksim/sim"
)

func TestMain(m *testing.M) { sim.Main(m) }

var errNotRegistered = errors.New("web-1 is not registered")

func staysRegistered(serve func() error) sim.Scenario {
	return func(w *sim.World) {
		w.Service("web-1", func(*sim.Process) error { return serve() })
		w.Eventually(func() error {
			if w.Server().Owner("/web-1") == 0 {
				return errNotRegistered
			}
			return nil
		})
	}
}

func TestServeLosesItsNode(t *testing.T) {
	failure := sim.Explore(t, staysRegistered(Serve), sim.Seed(1)).Failure
	if failure == nil || !errors.Is(failure.Err, errNotRegistered) {
		t.Fatalf("want %q, got %v", errNotRegistered, failure)
	}
	t.Log(failure)
}

func TestServeMended(t *testing.T) {
	sim.Check(t, staysRegistered(ServeMended), sim.Seed(1))
}

package sim_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// twoBugs mishandles a lost reply at each of two calls.
func twoBugs(w *sim.World) {
	w.Go("a", func(p *sim.Process) error {
		for _, name := range []string{"first", "second"} {
			if _, err := p.Client().Create("/"+name, nil, 0, open); errors.Is(err, zk.ErrConnectionClosed) {
				return errors.New("the " + name + " bug")
			}
		}
		return nil
	})
}

var oneDisconnect = sim.Faults(1, sim.Disconnect)

func errorsOf(r sim.Result) (texts []string) {
	for _, f := range r.Failures {
		texts = append(texts, f.Err.Error())
	}
	slices.Sort(texts)
	return texts
}

func TestKeepGoingReportsOneFailureOfEachKind(t *testing.T) {
	want := []string{"process a: the first bug", "process a: the second bug"}
	for name, search := range map[string]sim.Option{"random": sim.Runs(100), "parallel": sim.Parallel(2), "exhaustive": sim.Exhaustive()} {
		t.Run(name, func(t *testing.T) {
			r := sim.Explore(t, twoBugs, oneDisconnect, sim.Seed(1), sim.KeepGoing(), search)
			if got := errorsOf(r); !slices.Equal(got, want) || r.Failure != r.Failures[0] {
				t.Fatalf("got %q", got)
			}
			for _, f := range r.Failures {
				wantText(t, mustFail(t, twoBugs, sim.Replay(f.Token)).Err.Error(), f.Err.Error())
			}
			if got := errorsOf(sim.Explore(t, twoBugs, oneDisconnect, sim.Seed(1), search)); len(got) != 1 {
				t.Errorf("without KeepGoing, got %q", got)
			}
		})
	}
}

func TestAKnownFailureHidesNoOther(t *testing.T) {
	for known, other := range map[string]string{"first": "second", "second": "first"} {
		wantText(t, mustFail(t, twoBugs, oneDisconnect, sim.Known(known)).Err.Error(), other)
	}
	r := sim.Explore(t, twoBugs, oneDisconnect, sim.Seed(1), sim.Runs(100), sim.Known("first", "second"))
	if r.Failure != nil || r.Runs != 100 || r.Known["first"] == 0 || r.Known["second"] == 0 {
		t.Fatalf("%v: %v", r, r.Failure)
	}
	wantText(t, r.String(), `known: "first" in`)
}

func TestAnEmptyKnownTextIsRefused(t *testing.T) {
	wantText(t, sim.Explore(t, twoBugs, sim.Known("")).Failure.Err.Error(), "empty text")
}

func TestAFailureIsNotShrunkToAKnownOne(t *testing.T) {
	f := mustFail(t, alone(func(_ *sim.World, p *sim.Process) error {
		tries := 1
		for _, err := p.Client().Set("/", nil, -1); err != nil; tries++ {
			_, err = p.Client().Set("/", nil, -1)
		}
		if tries > 1 {
			return fmt.Errorf("it took %d tries", tries)
		}
		return nil
	}), sim.Faults(4, sim.Disconnect), sim.Known("took 2 tries"))
	wantText(t, f.Err.Error(), "took 3 tries")
}

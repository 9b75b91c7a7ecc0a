package sim_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim"
)

func TestTenProcessesCountToTen(t *testing.T) {
	sim.Check(t, func(w *sim.World) {
		_, _ = w.Admin().Create("/count", []byte{0}, 0, open)
		for i := range 10 {
			w.Go(fmt.Sprint("p", i), func(p *sim.Process) error {
				hold, err := recipes.NewMutex(p.Client(), "/job").Lock(p.Context())
				if err != nil {
					return err
				}
				data, _, err := p.Client().Get("/count")
				if err == nil {
					_, err = p.Client().Set("/count", []byte{data[0] + 1}, -1)
				}
				return errors.Join(err, hold.Unlock(p.Context()))
			})
		}
		w.Finally(func() error {
			if data, _, _ := w.Admin().Get("/count"); data[0] != 10 {
				return fmt.Errorf("counted to %d", data[0])
			}
			return nil
		})
	}, noFaults, sim.Runs(100), sim.Seed(1))
}

func TestASeedGivesOneReportOnAnyMachine(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(0))
	for _, name := range []string{"watch-before-exists", "release-any-owner"} {
		var first sim.Result
		for i, shape := range [][2]int{{1, 1}, {2, 1}, {2, 2}, {2, 7}} {
			runtime.GOMAXPROCS(shape[0])
			got := sim.Explore(t, builtIn(t, name), sim.Seed(5), sim.Parallel(shape[1]))
			if i == 0 {
				first = got
			}
			if got.String() != first.String() || got.Failure.String() != first.Failure.String() || got.Failure.Token != first.Failure.Token {
				t.Fatalf("%s on %v: %v\n%v\nbut at first: %v\n%v", name, shape, got, got.Failure, first, first.Failure)
			}
		}
	}
}

func TestShardsShareTheRunsAndDiffer(t *testing.T) {
	runs, steps := 0, map[int]bool{}
	for shard := range 3 {
		part := sim.Explore(t, builtIn(t, "mutex"), sim.Seed(3), sim.Runs(100), sim.Shard(shard+1, 3))
		runs, steps[part.Steps] = runs+part.Runs, true
	}
	if runs != 100 || len(steps) != 3 {
		t.Fatalf("%d runs, with the steps %v", runs, steps)
	}
}

func TestAPassSaysWhatItCovered(t *testing.T) {
	result := sim.Explore(t, builtIn(t, "mutex"), sim.Seed(1), sim.Runs(200))
	wantText(t, result.String(), "200 runs", "disconnect", "delay", "partition", "crash", "of virtual time", "seed 1")
	if len(result.Faults) != 8 || result.VirtualTime < 200*time.Minute || result.Exhausted {
		t.Fatal(result)
	}
}

func TestUntilEndsASearch(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	result := sim.Explore(t, builtIn(t, "mutex"), sim.Runs(1e9), sim.Until(ctx), sim.Progress(func(r sim.Result) {
		if r.Runs > 50 {
			cancel()
		}
	}))
	cancel()
	if result.Runs > 100 || result.Failure != nil {
		t.Fatal(result)
	}
}

func foundWithMostSeeds(t *testing.T, s sim.Scenario, faults int) {
	t.Helper()
	found := 0
	for seed := range uint64(10) {
		if f := sim.Explore(t, s, sim.Seed(seed)).Failure; f != nil {
			wantIs(t, f, errBug)
			found++
			if faultSteps(f) != faults {
				t.Errorf("want it shrunk to %d faults: %v", faults, f)
			}
		}
	}
	if found < 9 {
		t.Fatalf("found with %d seeds of 10", found)
	}
}

func TestFindsAProcessHeldBackForADozenSteps(t *testing.T) {
	foundWithMostSeeds(t, func(w *sim.World) {
		calls := 0
		for _, name := range []string{"a", "b", "c"} {
			w.Go(name, func(p *sim.Process) error {
				for i := range 10 {
					before := calls
					if _, _, err := p.Client().Exists("/x"); err != nil {
						return nil
					}
					if name == "b" {
						calls++
					} else if name == "a" && i == 3 && calls-before >= 7 {
						return errBug
					}
				}
				return nil
			})
		}
	}, 0)
}

func TestFindsTwoFaultsAtExactPlaces(t *testing.T) {
	foundWithMostSeeds(t, func(w *sim.World) {
		for _, name := range []string{"a", "b", "c"} {
			w.Go(name, func(p *sim.Process) error {
				lost := 0
				for i := range 8 {
					path := fmt.Sprint("/", name, i)
					_, err := p.Client().Create(path, nil, 0, open)
					if landed, _, _ := w.Admin().Exists(path); landed && errors.Is(err, zk.ErrConnectionClosed) && (i == 2 || i == 6) {
						lost++
					}
				}
				if name == "a" && lost == 2 {
					return errBug
				}
				return nil
			})
		}
	}, 2)
}

func TestRacingCallsGoInEitherOrder(t *testing.T) {
	for _, winner := range []string{"x", "y"} {
		wantIs(t, mustFail(t, func(w *sim.World) {
			w.Go("a", func(p *sim.Process) error {
				done := make(chan error, 2)
				for _, data := range []string{"x", "y"} {
					go func() {
						_, err := p.Client().Set("/", []byte(data), -1)
						done <- err
					}()
				}
				return errors.Join(<-done, <-done)
			})
			w.Finally(func() error {
				if data, _, _ := w.Admin().Get("/"); string(data) == winner {
					return errBug
				}
				return nil
			})
		}, noFaults), errBug)
	}
}

func TestAStaleReadNeedsAnEnsemble(t *testing.T) {
	scenario := func(sync bool) sim.Scenario {
		return func(w *sim.World) {
			written := make(chan struct{})
			w.Go("writer", func(p *sim.Process) error {
				defer close(written)
				_, err := p.Client().Create("/config", nil, 0, open)
				return err
			})
			w.Go("reader", func(p *sim.Process) error {
				<-written
				if sync {
					_, _ = p.Client().Sync("/config")
				}
				_, _, err := p.Client().Get("/config")
				return err
			})
		}
	}
	sim.Check(t, scenario(false), noFaults, sim.Exhaustive())
	sim.Check(t, scenario(true), noFaults, sim.Exhaustive())
	sim.Check(t, scenario(true), noFaults, sim.Exhaustive(), sim.Ensemble(3))
	f := mustFail(t, scenario(false), noFaults, sim.Ensemble(3))
	wantIs(t, f, zk.ErrNoNode)
	wantIs(t, sim.Explore(t, scenario(false), sim.Replay(f.Token)).Failure, zk.ErrNoNode)
}

func TestBadOptionsAreNamed(t *testing.T) {
	for want, opt := range map[string]sim.Option{
		"number of runs":    sim.Runs(0),
		"fault budget":      sim.Faults(-1),
		"kinds of fault":    sim.Faults(1, 99),
		"members":           sim.Ensemble(0),
		"number of workers": sim.Parallel(0),
		"no shard 3 of 2":   sim.Shard(3, 2),
		"stuck":             sim.StuckAfter(0),
		"step limit":        sim.StepLimit(0),
	} {
		wantText(t, mustFail(t, builtIn(t, "mutex"), opt).String(), want)
	}
}

func TestTheEnvironmentOverridesOptions(t *testing.T) {
	t.Setenv("ZKSIM_RUNS", "7")
	t.Setenv("ZKSIM_SEED", "42")
	if result := sim.Explore(t, builtIn(t, "mutex"), sim.Runs(100), sim.Seed(1)); result.Runs != 7 || result.Seed != 42 {
		t.Fatal(result)
	}
	t.Setenv("ZKSIM_RUNS", "many")
	wantText(t, mustFail(t, builtIn(t, "mutex")).String(), `ZKSIM_RUNS="many"`)
}

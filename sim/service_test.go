package sim_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// registering keeps an ephemeral node for as long as it lives. A flawed one takes the node of its last life for its own.
func registering(flawed bool) sim.Scenario {
	return func(w *sim.World) {
		w.Service("worker", func(p *sim.Process) error {
			for {
				_, err := p.Client().Create("/worker", nil, zk.FlagEphemeral, open)
				if flawed && errors.Is(err, zk.ErrNodeExists) {
					return nil
				}
				p.Sleep(5 * time.Second)
			}
		})
		w.Eventually(func() error {
			if exists, _, _ := w.Admin().Exists("/worker"); !exists {
				return errBug
			}
			return nil
		})
	}
}

func TestAFlawThatNeedsARestartIsFound(t *testing.T) {
	f := mustFail(t, registering(true), sim.Faults(1, sim.Crash))
	wantIs(t, f, errBug)
	wantText(t, f.String(), "eventual check 1", "FAULT crash", "is to start again", "starts again", "its session expires")
	sim.Check(t, registering(false), sim.Runs(300))
	if err := sim.ReplayEach(t, registering(false), sim.Runs(200)); err != nil {
		t.Fatal(err)
	}
}

func TestAServiceComesBackAtOnceOrPastItsSession(t *testing.T) {
	downtimes := make(map[time.Duration]bool)
	sim.Check(t, func(w *sim.World) {
		var died time.Time
		w.Service("a", func(p *sim.Process) error {
			if !died.IsZero() {
				downtimes[time.Since(died)] = true
			}
			defer func() { died = time.Now() }()
			_, _, _ = p.Client().Get("/")
			p.Sleep(time.Hour)
			return nil
		})
	}, sim.Faults(1, sim.Crash), sim.Runs(200), sim.Seed(1))
	if !downtimes[0] || !downtimes[15*time.Second] {
		t.Fatal(downtimes)
	}
}

func TestEventuallyMustComeTrueInTimeAndStaySo(t *testing.T) {
	for name, c := range map[string]struct {
		holds  func(since time.Duration) bool
		opts   []sim.Option
		passes bool
	}{
		"in time":          {func(d time.Duration) bool { return d > 4*time.Minute }, nil, true},
		"too late":         {func(d time.Duration) bool { return d > 7*time.Minute }, nil, false},
		"given more time":  {func(d time.Duration) bool { return d > 7*time.Minute }, []sim.Option{sim.EventuallyWithin(time.Hour)}, true},
		"after a long run": {func(d time.Duration) bool { return d > 7*time.Minute }, []sim.Option{sim.ServiceTime(3 * time.Minute)}, true},
		"it flaps":         {func(d time.Duration) bool { return d/time.Second%8 != 0 }, nil, false},
		"only early on":    {func(d time.Duration) bool { return d < time.Minute }, nil, false},
	} {
		result := sim.Explore(t, func(w *sim.World) {
			began := time.Now()
			w.Service("a", func(p *sim.Process) error {
				for {
					_, _, _ = p.Client().Get("/")
					p.Sleep(time.Second)
				}
			})
			w.Eventually(func() error {
				if !c.holds(time.Since(began)) {
					return errBug
				}
				return nil
			})
		}, append(c.opts, noFaults, sim.Runs(1))...)
		if passed := result.Failure == nil; passed != c.passes || !passed && !errors.Is(result.Failure.Err, errBug) {
			t.Errorf("%s: %v", name, result.Failure)
		}
	}
}

func TestNoFaultAimsAtADriver(t *testing.T) {
	get := func(p *sim.Process) error {
		_, _, err := p.Client().Get("/")
		return err
	}
	mustFail(t, func(w *sim.World) { w.Go("a", get) })
	sim.Check(t, func(w *sim.World) { w.Driver("a", get) }, sim.Runs(200), sim.Ensemble(1))
}

func TestAServiceOnTheStockClientLeavesNothingBehindAfterACrash(t *testing.T) {
	sim.Check(t, func(w *sim.World) {
		w.Service("a", func(p *sim.Process) error {
			for p.Context().Err() == nil {
				_ = recipes.NewMutex(p.Client(), "/job").Do(p.Context(), func(context.Context, *recipes.Hold) error {
					p.Sleep(time.Second)
					return nil
				})
			}
			return nil
		})
	}, sim.StockClient(), sim.Faults(1, sim.Crash), sim.Seed(1), sim.Runs(100), sim.ServiceTime(time.Second))
}

func TestTheWaitForAnEventualCheckIsNotStuck(t *testing.T) {
	for _, want := range []error{nil, errBug} {
		result := sim.Explore(t, func(w *sim.World) {
			w.Service("a", func(p *sim.Process) error {
				_, _, _ = p.Client().Exists("/")
				<-p.Context().Done()
				return nil
			})
			w.Eventually(func() error { return want })
		}, noFaults, sim.Runs(3), sim.StuckAfter(5*time.Second))
		if f := result.Failure; (f == nil) != (want == nil) || f != nil && !errors.Is(f.Err, want) {
			t.Errorf("a check that gives %v: %v", want, f)
		}
	}
}

func TestTheWaitForAFaultToPassIsNotStuck(t *testing.T) {
	sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
		_, _, _ = p.Client().Exists("/")
		return nil
	}), sim.StuckAfter(time.Second), sim.Seed(1), sim.Runs(200))
}

func TestASleepThatBeginsBetweenStepsIsNotStuck(t *testing.T) {
	sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
		_, _, _ = p.Client().Exists("/")
		time.Sleep(time.Second)
		p.Sleep(48 * time.Hour)
		return nil
	}), noFaults, sim.Runs(1))
}

func TestAProcessThatIsAddedDuringAnEventualCheckIsAwaited(t *testing.T) {
	wantIs(t, mustFail(t, func(w *sim.World) {
		w.Service("a", func(p *sim.Process) error {
			_, _, _ = p.Client().Exists("/")
			p.Sleep(time.Minute + time.Second)
			w.Go("late", func(p *sim.Process) error {
				p.Sleep(time.Minute)
				return errBug
			})
			return nil
		})
		w.Eventually(func() error { return nil })
	}, noFaults, sim.Runs(1)), errBug)
}

func TestFinallyWaitsForAClientToReconnect(t *testing.T) {
	scenario := func(w *sim.World) {
		var c zkclient.Client
		w.Go("a", func(p *sim.Process) error {
			c = p.Client()
			_, _, _ = c.Exists("/") // It is there to be struck.
			p.Sleep(5 * time.Second)
			return nil
		})
		w.Finally(func() error {
			if state := c.State(); state != zk.StateHasSession {
				return fmt.Errorf("the client is in %v", state)
			}
			return nil
		})
	}
	sim.Check(t, scenario, sim.Seed(1), sim.Ensemble(1), sim.Runs(200), sim.Faults(1, sim.Partition, sim.Delay), sim.StockClient())
}

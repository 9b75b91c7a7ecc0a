package sim_test

import (
	"errors"
	"fmt"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

func TestMisbehaviourGetsAClearFailure(t *testing.T) {
	if !leaksGoroutines(t) {
		return
	}
	sim.Impatient(t)
	outside := make(chan struct{})
	var stop atomic.Bool
	defer close(outside)
	defer stop.Store(true)
	idle := func(w *sim.World) { w.Go("a", func(*sim.Process) error { return nil }) }

	for _, c := range []struct {
		name     string
		scenario sim.Scenario
		want     []string
	}{
		{"no process", func(*sim.World) {}, []string{"starts no process"}},
		{"same name twice", func(w *sim.World) { idle(w); idle(w) }, []string{"a name of its own"}},
		{"panic in a process", alone(func(*sim.World, *sim.Process) error { panic("boom") }), []string{"process a: panic: boom", "robust_test.go:"}},
		{"panic in the set-up", func(*sim.World) { panic("boom") }, []string{"set-up: panic: boom"}},
		{"panic in a check", func(w *sim.World) { idle(w); w.Finally(func() error { panic("boom") }) }, []string{"final check 1: panic: boom"}},
		{"Goexit in a process", alone(func(*sim.World, *sim.Process) error { runtime.Goexit(); return nil }), []string{"as by t.Fatal"}},
		{"Goexit in a check", func(w *sim.World) { idle(w); w.Finally(func() error { runtime.Goexit(); return nil }) }, []string{"as by t.Fatal"}},
		{"a check that blocks", func(w *sim.World) {
			w.Go("a", func(p *sim.Process) error {
				w.Finally(func() error { _, _, err := p.Client().Get("/"); return err })
				return nil
			})
		}, []string{"only a process may wait"}},
		{"goroutine left behind", alone(func(*sim.World, *sim.Process) error {
			go func() { <-make(chan int) }()
			return nil
		}), []string{"left behind", "goroutine [chan receive]", "robust_test.go:"}},
		{"ignores its context", alone(func(_ *sim.World, p *sim.Process) error {
			defer func() {
				if p.Context().Err() != nil {
					select {}
				}
			}()
			_, _, _ = p.Client().Get("/")
			return nil
		}), []string{"process a ignores its context", "FAULT crash"}},
		{"livelock", alone(func(_ *sim.World, p *sim.Process) error {
			for {
				_, _, _ = p.Client().Get("/")
			}
		}), []string{"stuck", "livelock", "Steps 2 to 3 then repeat"}},
		{"waits on the outside", alone(func(*sim.World, *sim.Process) error { <-outside; return nil }), []string{"outside the simulation", "robust_test.go:"}},
		{"spins", alone(func(*sim.World, *sim.Process) error {
			for !stop.Load() {
				runtime.Gosched()
			}
			return nil
		}), []string{"a goroutine spins", "1  0s  a  starts"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := mustFail(t, c.scenario, sim.StepLimit(1000))
			wantText(t, f.String(), c.want...)
			if errors.Is(f.Err, sim.ErrNondeterministic) {
				t.Error(f)
			}
		})
	}
}

func TestASpinThatWaitsForAnotherIsNoLivelock(t *testing.T) {
	sim.Check(t, func(w *sim.World) {
		done := false
		w.Go("spinner", func(p *sim.Process) error {
			for !done {
				p.Yield()
			}
			return nil
		})
		w.Go("worker", func(p *sim.Process) error {
			_, _, err := p.Client().Get("/")
			done = true
			return err
		})
	}, noFaults, sim.Runs(100), sim.Seed(1))
}

func TestCallsThatChangeNothingAreNoLivelockOnAnEnsemble(t *testing.T) {
	sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
		for end := time.Now().Add(20 * time.Second); time.Now().Before(end); {
			_, _ = p.Client().Sync("/")
			_ = p.Client().Delete("/missing", -1)
		}
		return nil
	}), noFaults, sim.Ensemble(3), sim.Runs(1))
}

func TestAProcessThatNeverGivesUpIsEndedAfterACrash(t *testing.T) {
	sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
		for {
			if _, _, err := p.Client().Get("/"); err == nil {
				return nil
			}
			p.Sleep(time.Second)
		}
	}), sim.Runs(50), sim.Seed(1))
}

func dialStock(p *sim.Process) (*zk.Conn, error) {
	conn, _, err := zk.Connect(p.Servers(), 10*time.Second, zk.WithDialer(p.Dial), zk.WithLogger(p.Logger()))
	return conn, err
}

func TestAStockClientThatIsNeverClosedLeavesNothing(t *testing.T) {
	before := runtime.NumGoroutine()
	sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
		conn, err := dialStock(p)
		for retry := err == nil; retry; {
			_, _, _, err = conn.ExistsW("/x")
			retry = errors.Is(err, zk.ErrConnectionClosed) || errors.Is(err, zk.ErrNoServer)
		}
		return err
	}), sim.Runs(60), sim.Seed(1))
	if after := runtime.NumGoroutine(); after > before+3 {
		t.Fatalf("%d goroutines became %d", before, after)
	}
}

func TestHeartbeatsDoNotHideAStuckRun(t *testing.T) {
	f := mustFail(t, alone(func(_ *sim.World, p *sim.Process) error {
		conn, err := dialStock(p)
		if err != nil {
			return err
		}
		defer conn.Close()
		_, _, events, err := conn.ExistsW("/never")
		if err == nil {
			<-events
		}
		return err
	}), noFaults, sim.StuckAfter(time.Hour))
	wantIs(t, f, sim.ErrStuck)
	wantText(t, f.String(), "exists /never and watch  (robust_test.go:", "a waits at robust_test.go:", "fires only if the node is created")
	if len(f.Trace) != 5 {
		t.Fatal(f)
	}
}

func TestAnInvariantSeesEveryStep(t *testing.T) {
	f := mustFail(t, func(w *sim.World) {
		w.Go("a", func(p *sim.Process) error {
			_, err := p.Client().Create("/x", nil, 0, open)
			return errors.Join(err, p.Client().Delete("/x", -1))
		})
		w.Invariant(func() error {
			if exists, _, _ := w.Admin().Exists("/x"); exists {
				return fmt.Errorf("seen: %w", errBug)
			}
			return nil
		})
	}, noFaults)
	wantIs(t, f, errBug)
	if len(f.Trace) != 2 {
		t.Fatal(f)
	}
}

// brokenBetweenTimers breaks an invariant for a while, with no call, Yield or Process.Sleep.
func brokenBetweenTimers(after, lasts time.Duration) sim.Scenario {
	return func(w *sim.World) {
		var broken atomic.Bool
		w.Go("a", func(*sim.Process) error {
			time.Sleep(after)
			broken.Store(true)
			time.Sleep(lasts)
			broken.Store(false)
			return nil
		})
		w.Invariant(func() error {
			if broken.Load() {
				return errBug
			}
			return nil
		})
	}
}

func TestAnInvariantIsAlsoCheckedWhileTimePasses(t *testing.T) {
	wantIs(t, mustFail(t, brokenBetweenTimers(time.Minute, 31*time.Second), noFaults), errBug)
}

func TestAFailureAfterALongTimerRepeats(t *testing.T) {
	wantIs(t, mustFail(t, alone(func(*sim.World, *sim.Process) error {
		time.Sleep(10 * time.Hour)
		return errBug
	})), errBug)
}

func TestALongSleepIsNotStuck(t *testing.T) {
	sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
		p.Sleep(100 * time.Hour)
		_, _, _ = p.Client().Get("/")
		return nil
	}), sim.Runs(20), sim.Seed(1))
}

package sim_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

func chatter(w *sim.World) {
	w.Go("noise", func(p *sim.Process) error {
		for range 20 {
			p.Sleep(700 * time.Millisecond)
			_, _ = p.Client().Create("/noise", nil, 0, open)
		}
		return nil
	})
}

func TestProcessesAndRoundsWithNoPartAreLeftOut(t *testing.T) {
	scenario := func(w *sim.World) {
		chatter(w)
		w.Go("poster", func(p *sim.Process) error {
			for round := range 20 {
				p.Sleep(time.Second)
				for err := zk.ErrConnectionClosed; errors.Is(err, zk.ErrConnectionClosed); {
					_, err = p.Client().Create(fmt.Sprint("/post", round, "-"), nil, zk.FlagSequence, open)
				}
			}
			return nil
		})
		w.Finally(func() error {
			posts, _, _ := w.Admin().Children("/")
			rounds := make(map[string]bool)
			for _, post := range posts {
				round, _, _ := strings.Cut(post, "-")
				if rounds[round] {
					return errBug
				}
				rounds[round] = true
			}
			return nil
		})
	}
	for seed := range uint64(5) {
		f := mustFail(t, scenario, sim.Seed(seed), sim.Ensemble(1))
		wantText(t, f.Details, "with or without them: noise, the later rounds of poster.")
		if again := mustFail(t, scenario, sim.Replay(f.Token)); len(f.Trace) > 12 || again.Trace.String() != f.Trace.String() {
			t.Errorf("found %v\nand replayed %v", f, again)
		}
	}
}

// Without the standby nobody would lead either, but then the report would not show why.
func TestAStandbyThatFailsToActIsNotLeftOut(t *testing.T) {
	f := mustFail(t, func(w *sim.World) {
		chatter(w)
		w.Go("primary", func(p *sim.Process) error {
			_, _ = p.Client().Create("/leader", nil, zk.FlagEphemeral, open)
			p.Sleep(20 * time.Second)
			return nil
		})
		w.Driver("standby", func(p *sim.Process) error {
			p.Sleep(time.Second)
			if exists, _, _ := p.Client().Exists("/leader"); !exists { // It never looks again.
				_, _ = p.Client().Create("/leader", nil, zk.FlagEphemeral, open)
			}
			return nil
		})
		w.Finally(func() error {
			_, _, err := w.Admin().Get("/leader")
			return err
		})
	}, sim.Faults(1, sim.Crash), sim.Ensemble(1), sim.Seed(1))
	wantText(t, f.Trace.String(), "standby -> server")
	wantNoText(t, f.Trace.String(), "noise")
}

func TestAProcessWhoseAbsenceWouldFailTheCheckIsNotLeftOut(t *testing.T) {
	for _, wanted := range []int{2, 3} { // With three it always fails.
		f := mustFail(t, func(w *sim.World) {
			w.Go("first", func(p *sim.Process) error {
				_, _ = p.Client().Create("/done-", nil, zk.FlagSequence, open)
				return nil
			})
			w.Driver("second", func(p *sim.Process) error {
				_, _ = p.Client().Create("/done-", nil, zk.FlagSequence, open)
				return nil
			})
			w.Finally(func() error {
				if done, _, _ := w.Admin().Children("/"); len(done)-1 < wanted {
					return errBug
				}
				return nil
			})
		}, sim.Faults(1, sim.Disconnect), sim.Ensemble(1), sim.Seed(1))
		wantNoText(t, f.String(), "Left out")
	}
}

func TestALivelockShowsItsCycleOnce(t *testing.T) {
	f := mustFail(t, func(w *sim.World) {
		chatter(w)
		w.Go("spinner", func(p *sim.Process) error {
			for {
				_, _ = p.Client().Create("/x", nil, 0, open)
				_ = p.Client().Delete("/x", -1)
			}
		})
	}, noFaults, sim.StepLimit(10_000))
	wantText(t, f.String(), "after 10000 steps", "Steps 2 to 5 then repeat, 2498 times")
	if len(f.Trace) != 5 || len(f.Token) > 60 {
		t.Error(f, f.Token)
	}
}

func TestAnEventualCheckDoesNotShowAllThePolling(t *testing.T) {
	f := mustFail(t, func(w *sim.World) {
		found := false
		for i, period := range []time.Duration{time.Second, 1013 * time.Millisecond} {
			w.Service(fmt.Sprint("poller", i), func(p *sim.Process) error {
				for ; !found; p.Sleep(period) {
					found, _, _ = p.Client().Exists("/never")
				}
				return nil
			})
		}
		w.Eventually(func() error { return errBug })
	}, noFaults)
	wantText(t, f.Details, "more steps follow by 5m59", "Each is like one above.")
	if len(f.Trace) > 10 {
		t.Error(f)
	}
}

// finishesJob has a standby write a word if the primary has not, and a driver look at it.
func finishesJob(word string) sim.Scenario {
	return func(w *sim.World) {
		_, _ = w.Admin().Create("/job", nil, 0, open)
		chatter(w)
		w.Go("primary", func(p *sim.Process) error {
			p.Sleep(time.Second)
			_, _ = p.Client().Set("/job", []byte("done"), -1)
			return nil
		})
		w.Driver("standby", func(p *sim.Process) error {
			p.Sleep(20 * time.Second)
			if job, _, _ := p.Client().Get("/job"); len(job) == 0 {
				_, _ = p.Client().Set("/job", []byte(word), -1)
			}
			return nil
		})
		w.Driver("user", func(p *sim.Process) error {
			p.Sleep(30 * time.Second)
			if job, _, _ := p.Client().Get("/job"); string(job) != "done" {
				return errBug
			}
			return nil
		})
	}
}

func TestAStandbyThatActsWronglyIsNotLeftOut(t *testing.T) {
	for seed := range uint64(5) {
		f := mustFail(t, finishesJob("Done"), sim.Faults(1, sim.Crash), sim.Ensemble(1), sim.Seed(seed))
		wantText(t, f.String(), `set /job "Done"`, "without them: noise.")
		wantIs(t, mustFail(t, finishesJob("done"), sim.Replay(f.Token)), sim.ErrStaleToken)
	}
}

func TestATokenIsStaleOnceOneWhoWasLeftOutMendsTheFailure(t *testing.T) {
	scenario := func(helps bool) sim.Scenario {
		return func(w *sim.World) {
			done := false
			w.Go("worker", func(p *sim.Process) error {
				_, err := p.Client().Create("/x", nil, 0, open)
				done = done || err == nil
				return nil
			})
			w.Driver("helper", func(p *sim.Process) error {
				p.Sleep(time.Second)
				done = done || helps
				return nil
			})
			w.Finally(func() error {
				if !done {
					return errBug
				}
				return nil
			})
		}
	}
	f := mustFail(t, scenario(false), sim.Ensemble(1), sim.Seed(1))
	wantText(t, f.Details, "without them: helper.")
	wantIs(t, mustFail(t, scenario(true), sim.Replay(f.Token)), sim.ErrStaleToken)
}

func TestADeadlockAmongServicesThatKeepMovingIsShownWithoutThem(t *testing.T) {
	deadlock := func(w *sim.World) {
		w.Go("a", func(p *sim.Process) error {
			for {
				if _, err := p.Client().Create("/lock", nil, zk.FlagEphemeral, open); err == nil {
					return nil
				}
				if _, _, gone, err := p.Client().GetW("/lock"); err == nil { // It may be its own.
					<-gone
				}
			}
		})
	}
	crowded := func(w *sim.World) {
		deadlock(w)
		for i, name := range []string{"clock", "meter", "probe"} {
			w.Service(name, func(p *sim.Process) error {
				for {
					_, _, _ = p.Client().Exists("/" + name)
					p.Sleep(time.Duration(700+300*i) * time.Millisecond)
				}
			})
		}
	}
	opts := []sim.Option{sim.Faults(1, sim.Disconnect), sim.Ensemble(1), sim.Seed(1), sim.StepLimit(5000)}
	plain, f := mustFail(t, deadlock, opts...), mustFail(t, crowded, opts...)
	wantText(t, f.String(), "no process can move", "will not fire: the node is its own", "Left out")
	if 2*len(f.Trace) > 3*len(plain.Trace) {
		t.Errorf("%d steps, and %d without the services:\n%v", len(f.Trace), len(plain.Trace), f)
	}
	wantText(t, mustFail(t, crowded, sim.Replay(f.Token)).Err.Error(), "no process can move")
}

func TestAServiceThatNeverGetsToItsPartIsNotLeftOut(t *testing.T) {
	f := mustFail(t, func(w *sim.World) {
		w.Go("waiter", func(p *sim.Process) error {
			_, _, ready, err := p.Client().ExistsW("/ready")
			<-ready
			return err
		})
		w.Service("starter", func(p *sim.Process) error {
			for {
				if _, err := p.Client().Create("/no/parent", nil, 0, open); err == nil {
					_, err = p.Client().Create("/ready", nil, 0, open)
					return err
				}
				p.Sleep(time.Second)
			}
		})
	}, noFaults, sim.Seed(1), sim.StepLimit(1000))
	wantText(t, f.String(), "livelock", "create /no/parent")
}

func TestTheRoundsAfterARestartAreLeftOut(t *testing.T) {
	f := mustFail(t, func(w *sim.World) {
		lives := 0
		w.Service("a", func(p *sim.Process) error {
			lives++
			if lives > 2 {
				_, _, _ = p.Client().Exists("/recovery")
			}
			for ; ; p.Sleep(time.Second) {
				_, _ = p.Client().Create("/log-", nil, zk.FlagSequence, open)
			}
		})
		w.Finally(func() error {
			if lives > 2 {
				return errBug
			}
			return nil
		})
	}, sim.Faults(2, sim.Crash), sim.Ensemble(1), sim.Seed(1), sim.ServiceTime(time.Minute))
	wantText(t, f.String(), "the later rounds of a")
	wantNoText(t, f.Trace.String(), "wakes after")
}

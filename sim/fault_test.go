package sim_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// Each fault must be able to bring about what its doc says, on both clients.
func TestWhatEachFaultCanDo(t *testing.T) {
	type observation struct {
		err             error
		landed, expired bool
		took            time.Duration
	}
	for _, c := range []struct {
		name string
		kind sim.Fault
		seen func(observation) bool
	}{
		{"loses a reply", sim.Disconnect, func(o observation) bool { return o.err != nil && o.landed && o.took < time.Millisecond }},
		{"loses a request", sim.Disconnect, func(o observation) bool { return o.err != nil && !o.landed }},
		{"holds a call that then succeeds", sim.Delay, func(o observation) bool { return o.err == nil && o.took > time.Second }},
		{"outlasts the read timeout", sim.Partition, func(o observation) bool { return o.err != nil && o.took > 6*time.Second && !o.expired }},
		{"outlasts the session", sim.Partition, func(o observation) bool { return o.expired }},
		{"returns a success from a session that is over", sim.Pause, func(o observation) bool { return o.err == nil && o.took > 12*time.Second && o.expired }},
		{"ends the session at once", sim.Expire, func(o observation) bool { return o.expired && o.took < time.Millisecond }},
		{"drops the connection", sim.Failover, func(o observation) bool { return errors.Is(o.err, zk.ErrConnectionClosed) && !o.expired }},
	} {
		scenario := alone(func(w *sim.World, p *sim.Process) error {
			var o observation
			session, start := p.Client().SessionID(), time.Now()
			_, o.err = p.Client().Create("/x", nil, 0, open)
			o.took = time.Since(start)
			p.Sleep(time.Minute)
			o.landed, _, _ = w.Admin().Exists("/x")
			o.expired = p.Client().SessionID() != session
			if c.seen(o) {
				return errBug
			}
			return nil
		})
		for client, opt := range map[string]sim.Option{"fake": sim.Seed(1), "stock": sim.StockClient()} {
			t.Run(fmt.Sprint(c.kind, " ", c.name, "/", client), func(t *testing.T) {
				members := 1
				if c.kind == sim.Failover {
					members = 3
				}
				f := mustFail(t, scenario, opt, sim.Faults(1, c.kind), sim.Ensemble(members))
				wantIs(t, f, errBug)
				wantText(t, f.String(), "FAULT "+c.kind.String())
			})
		}
	}
}

func TestTheBudgetIsKept(t *testing.T) {
	sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
		failed := 0
		for range 10 {
			if _, _, err := p.Client().Get("/"); err != nil {
				failed++
			}
		}
		if failed > 2 {
			return fmt.Errorf("%d calls failed", failed)
		}
		return nil
	}), sim.Faults(2, sim.Disconnect))
}

func TestACrashRunsDeferredCallsAndLeavesItsNodesForAWhile(t *testing.T) {
	crashes := 0
	sim.Check(t, func(w *sim.World) {
		var crashedAt time.Time
		var problem error
		w.Go("a", func(p *sim.Process) error {
			_, err := p.Client().Create("/a", nil, zk.FlagEphemeral, open)
			defer func() {
				if err != nil || p.Context().Err() == nil {
					return
				}
				crashes, crashedAt = crashes+1, time.Now()
				stays, _, _ := w.Admin().Exists("/a")
				if err := p.Client().Delete("/a", -1); !errors.Is(err, zk.ErrClosing) || !stays {
					problem = fmt.Errorf("after the crash the node stays: %v; a call gives %w", stays, err)
				}
				panic("ignored")
			}()
			p.Sleep(time.Minute)
			return nil
		})
		w.Finally(func() error {
			if stays, _, _ := w.Admin().Exists("/a"); !crashedAt.IsZero() && (stays || time.Since(crashedAt) < 6*time.Second) {
				return fmt.Errorf("%v after the crash the node stays: %v", time.Since(crashedAt), stays)
			}
			return problem
		})
	}, sim.Faults(1, sim.Crash), sim.Runs(100), sim.Seed(1))
	if crashes == 0 {
		t.Fatal("no crash came during the sleep")
	}
}

func TestWithoutFaultsOrLatencyOnlySleepTakesTime(t *testing.T) {
	sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
		start := time.Now()
		_, _, err := p.Client().Get("/")
		p.Yield()
		p.Sleep(time.Hour)
		time.Sleep(time.Second)
		if _, _, err2 := p.Client().Get("/"); err != nil || err2 != nil || time.Since(start) != time.Hour+time.Second {
			return fmt.Errorf("after %v: %w", time.Since(start), errors.Join(err, err2))
		}
		return nil
	}), noFaults, sim.Without(sim.Latency), sim.Runs(3))
}

func TestALeaseAloneDoesNotSurviveExpire(t *testing.T) {
	wantText(t, mustFail(t, builtIn(t, "mutex"), sim.Faults(1, sim.Expire)).String(), "two holders", "FAULT expire")
}

func TestAnOverloadIsOffUnlessAskedFor(t *testing.T) {
	for _, want := range []error{zkclient.ErrThrottled, context.DeadlineExceeded} {
		scenario := func(w *sim.World) {
			w.Go("a", func(p *sim.Process) error {
				ctx, cancel := context.WithTimeout(p.Context(), time.Second/2)
				defer cancel()
				if _, err := p.Client().WithContext(ctx).Set("/", nil, -1); errors.Is(err, want) {
					return err
				}
				return nil
			})
		}
		for _, client := range [][]sim.Option{nil, {sim.StockClient()}} {
			f := mustFail(t, scenario, append(client, sim.Faults(1, sim.Overload), sim.Seed(1))...)
			wantText(t, f.Trace.String(), "FAULT overload: for ")
			wantText(t, mustFail(t, scenario, sim.Replay(f.Token)).Trace.String(), f.Trace.String())
		}
		if errors.Is(want, zkclient.ErrThrottled) {
			sim.Check(t, scenario)
		}
	}
}

func TestASessionTooLargeToEndFailsItsRun(t *testing.T) {
	f := mustFail(t, func(w *sim.World) {
		w.Go("a", func(p *sim.Process) error {
			for range 3 {
				_, _ = p.Client().Create("/"+strings.Repeat("n", 800_000), nil, zk.FlagEphemeralSequential, open)
			}
			return nil
		})
	}, sim.Faults(0))
	wantText(t, f.Err.Error(), "ZOOKEEPER-4306")
}

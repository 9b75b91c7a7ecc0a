package sim_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// retriesOnce makes one call always, one only after a lost reply, and one in a driver, which nothing strikes.
func retriesOnce(w *sim.World) {
	w.Go("worker7", func(p *sim.Process) error {
		if _, err := p.Client().Create("/job-17", []byte("x"), 0, open); err != nil {
			_, _, _ = p.Client().Exists("/job-17")
		}
		p.Sleep(time.Minute)
		return nil
	})
	w.Driver("user", func(p *sim.Process) error {
		_, _, _ = p.Client().Children("/")
		return nil
	})
}

func TestCoverageSaysWhichCallsWereStruckByWhat(t *testing.T) {
	for name, client := range map[string]sim.Option{"fake": sim.Label(""), "stock": sim.StockClient()} {
		t.Run(name, func(t *testing.T) {
			result := sim.Explore(t, retriesOnce, client, sim.Ensemble(1), sim.Seed(1), sim.Runs(400))
			c := result.Coverage
			find := func(call string) sim.CallCoverage {
				i := slices.IndexFunc(c.Calls, func(c sim.CallCoverage) bool { return c.Call == call })
				if i < 0 || len(c.Calls[i].Sources) != 1 || !strings.HasPrefix(c.Calls[i].Sources[0], "coverage_test.go:") {
					t.Fatalf("no %q with its line in\n%s", call, c.Table())
				}
				return c.Calls[i]
			}
			create, exists, children := find("create /job-*"), find("exists /job-*"), find("children /")
			if len(create.NeverStruckBy) > 0 || len(exists.Struck) == 0 || exists.Runs >= create.Runs {
				t.Errorf("the worker's calls:\n%s", c.Table())
			}
			if children.Runs != 400 || len(children.Struck) > 0 || len(children.NeverStruckBy) > 0 {
				t.Errorf("the driver's call: %+v", children)
			}
			wantText(t, result.String(), "each struck by every kind", fmt.Sprintf("a reply was lost in %d runs, a session in %d", c.LostReply, c.LostSession))
			wantText(t, string(result.HTML()), "No failure was found", "<td>create /job-*", "<td>-")
			short := sim.Explore(t, retriesOnce, client, sim.Ensemble(1), sim.Seed(1), sim.Runs(1))
			wantText(t, short.String()+string(short.HTML()), "(create /job-* not by any)", `class="never"`)
		})
	}
}

func TestARetryOnAnotherLineIsListed(t *testing.T) {
	c := sim.Explore(t, alone(func(_ *sim.World, p *sim.Process) error {
		if _, err := p.Client().Set("/", nil, -1); err != nil {
			_, _, _ = p.Client().Get("/")
			_, _ = p.Client().Set("/", nil, -1)
		}
		return nil
	}), sim.Seed(1)).Coverage
	if len(c.Calls) != 2 || len(c.Calls[0].Sources) != 2 {
		t.Error(c.Table())
	}
}

func TestLossesAreCountedAsTheProcessFeelsThem(t *testing.T) {
	var lostReply, lostSession int
	result := sim.Explore(t, func(w *sim.World) {
		w.Go("a", func(p *sim.Process) error {
			session := p.Client().SessionID()
			_, err := p.Client().Create("/x", nil, 0, open)
			p.Sleep(time.Minute)
			if landed, _, _ := w.Admin().Exists("/x"); landed && err != nil {
				lostReply++
			}
			if p.Client().SessionID() != session {
				lostSession++
			}
			return nil
		})
	}, sim.Faults(1, sim.Disconnect, sim.Partition), sim.Ensemble(1), sim.Seed(1), sim.Runs(300))
	// The first run, which lost nothing, is made again for its source lines.
	if c := result.Coverage; c.LostReply != lostReply || c.LostSession < lostSession || min(lostReply, lostSession) == 0 {
		t.Errorf("%v, but the process lost %d replies and %d sessions", c, lostReply, lostSession)
	}
	if c := sim.Explore(t, retriesOnce, sim.Faults(2, sim.Crash), sim.Runs(100)).Coverage; c.LostReply+c.LostSession > 0 {
		t.Errorf("the dead lose nothing: %v", c)
	}
}

// ladder has its top reached only if b's call is first in each of so many rounds.
func ladder(rungs int) sim.Scenario {
	return func(w *sim.World) {
		height := 0
		for _, name := range []string{"a", "b", "c"} {
			w.Go(name, func(p *sim.Process) error {
				for round := range rungs {
					p.Sleep(time.Second)
					if _, err := p.Client().Create(fmt.Sprint("/round", round), nil, 0, open); err == nil && name == "b" && height == round {
						height++
					}
				}
				return nil
			})
		}
		for rung := 1; rung <= rungs; rung++ {
			w.Sometimes(fmt.Sprint("rung ", rung), func() bool { return height >= rung })
		}
	}
}

func TestTheSearchIsDrawnTowardsConditions(t *testing.T) {
	const rungs = 14 // One uniform run in five million gets there.
	for seed := range uint64(inCIOr(3, 1)) {
		result := sim.Explore(t, ladder(rungs), noFaults, sim.Seed(seed))
		if result.Failure != nil || len(result.Coverage.Sometimes) != rungs || result.Coverage.Sometimes[rungs-1].Runs < 100 {
			t.Fatal(result.Failure, result.Coverage.Table())
		}
	}
}

func TestOnlyAWholeSearchFailsForAConditionNeverReached(t *testing.T) {
	scenario := func(w *sim.World) {
		retriesOnce(w)
		w.Sometimes("always", func() bool { return true })
		w.Sometimes("the impossible", func() bool { return false })
	}
	for _, opts := range [][]sim.Option{{sim.Runs(20)}, {sim.Exhaustive(), noFaults}} {
		f := mustFail(t, scenario, opts...)
		wantIs(t, f, sim.ErrNeverReached)
		wantText(t, f.String(), `must: "the impossible"`+"\n")
	}
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for _, partial := range []sim.Option{sim.Shard(1, 2), sim.Until(ended), sim.Draw(func(int) int { return 0 })} {
		sim.Check(t, scenario, sim.Runs(20), partial)
	}
	failing := func(w *sim.World) {
		scenario(w)
		w.Finally(func() error { return errBug })
	}
	wantIs(t, mustFail(t, failing, sim.Replay(mustFail(t, failing).Token)), errBug)
}

func TestAConditionThatPanicsIsNamed(t *testing.T) {
	wantText(t, mustFail(t, func(w *sim.World) {
		retriesOnce(w)
		w.Sometimes("led", func() bool { panic("oops") })
	}).String(), `condition "led": panic: oops`)
}

// After a whole round of failed attempts, the client asks on a connection of its own whether the server has lost its data.
func TestTheClientsOwnRequestsAreNoCalls(t *testing.T) {
	c := sim.Explore(t, alone(func(_ *sim.World, p *sim.Process) error {
		for _, err := p.Client().Create("/x", nil, 0, open); zkclient.LinkFailed(err); p.Sleep(time.Second) {
			_, _, err = p.Client().Exists("/x")
		}
		return nil
	}), sim.StockClient(), sim.Seed(1), sim.Runs(300)).Coverage
	if len(c.Calls) != 2 {
		t.Errorf("want the create and the exists:\n%s", c.Table())
	}
}

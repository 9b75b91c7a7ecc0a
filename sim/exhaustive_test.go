package sim_test

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
	"pgregory.net/rapid"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/sim/scenarios"
)

// program is a generated scenario: for each process, a list of operations.
type program struct {
	Processes [][]string
	Isolated  bool
	Invariant bool
	Members   int
	Fault     sim.Fault
}

var generatedPrograms = flag.Int("programs", 12, "how many generated scenarios to search with and without the reductions")

var operations = []string{"create", "ephemeral", "sequential", "delete", "set", "get", "watch", "children", "multi", "sync", "close", "shared", "sleep", "admin"}

func perform(w *sim.World, p *sim.Process, op string, isolated bool, share func() int) string {
	c := p.Client()
	switch op {
	case "create":
		return fmt.Sprint(c.Create("/d/x", nil, 0, open))
	case "ephemeral":
		return fmt.Sprint(c.Create("/d/x", nil, zk.FlagEphemeral, open))
	case "sequential":
		return fmt.Sprint(c.Create("/d/s", nil, zk.FlagEphemeralSequential, open))
	case "delete":
		return fmt.Sprint(c.Delete("/d/x", -1))
	case "set":
		stat, err := c.Set("/d", []byte(p.Name()), -1)
		return describe("", stat, err, isolated)
	case "get":
		data, stat, err := c.Get("/d")
		return describe(string(data), stat, err, isolated)
	case "children":
		names, stat, err := c.Children("/d")
		return describe(fmt.Sprint(names), stat, err, isolated)
	case "sync":
		return fmt.Sprint(c.Sync("/"))
	case "multi":
		_, err := c.Multi(&zk.CheckVersionRequest{Path: "/d/x", Version: -1}, &zk.SetDataRequest{Path: "/e", Version: -1})
		return fmt.Sprint(err)
	case "close":
		c.Close()
		return ""
	case "watch":
		exists, _, events, err := c.ExistsW("/d/x")
		_, _, _ = c.Exists("/e")
		return fmt.Sprint(exists, err, len(events))
	case "sleep":
		p.Sleep(time.Second)
		return fmt.Sprint(share())
	}
	if isolated {
		p.Yield()
	}
	if op == "admin" {
		return tree(w, isolated)
	}
	return fmt.Sprint(share())
}

// describe leaves out what Isolated says a scenario does not look at.
func describe(value string, stat *zk.Stat, err error, isolated bool) string {
	if isolated && stat != nil {
		return fmt.Sprint(value, stat.Version, stat.Cversion, cmp.Compare(stat.Mzxid, stat.Pzxid), err)
	}
	return fmt.Sprint(value, stat, err)
}

func tree(w *sim.World, isolated bool) string {
	names, stat, err := w.Admin().Children("/d")
	data, other, _ := w.Admin().Get("/e")
	return describe(fmt.Sprint(names), stat, err, isolated) + describe(string(data), other, nil, isolated)
}

// outcomes gathers how each run ends, and each state that an invariant sees.
func (prog program) outcomes(t *testing.T, opts ...sim.Option) (map[string]bool, sim.Result) {
	seen := make(map[string]bool)
	opts = append(opts, sim.Exhaustive(), sim.Runs(max(1500, 10**generatedPrograms)), sim.Ensemble(prog.Members), noFaults)
	if prog.Fault != 0 {
		opts = append(opts, sim.Faults(1, prog.Fault))
	}
	return seen, sim.Explore(t, func(w *sim.World) {
		_, _ = w.Admin().Create("/d", nil, 0, open)
		_, _ = w.Admin().Create("/e", nil, 0, open)
		var mu sync.Mutex // At the end of a run that is cut short, all are unwound at once.
		shared, results := 0, make([]string, len(prog.Processes))
		share := func() int { mu.Lock(); defer mu.Unlock(); shared++; return shared }
		for i, ops := range prog.Processes {
			w.Go(fmt.Sprint("p", i), func(p *sim.Process) error {
				for _, op := range ops {
					results[i] += perform(w, p, op, prog.Isolated, share) + ";"
				}
				return nil
			})
		}
		if prog.Invariant {
			w.Invariant(func() error { seen[fmt.Sprint("passing ", shared, tree(w, prog.Isolated))] = true; return nil })
		}
		w.Finally(func() error { seen[fmt.Sprint(results, tree(w, prog.Isolated))] = true; return nil })
	}, opts...)
}

func TestTheReductionsReachEveryOutcome(t *testing.T) {
	programs := rapid.Custom(func(rt *rapid.T) program {
		prog := program{
			Isolated: rapid.Bool().Draw(rt, "isolated"), Invariant: rapid.IntRange(0, 3).Draw(rt, "invariant") == 3,
			Members: rapid.SampledFrom([]int{1, 1, 1, 1, 2}).Draw(rt, "members"),
			Fault:   sim.Fault(max(0, rapid.IntRange(-4, int(sim.Expire)).Draw(rt, "fault"))),
		}
		op := rapid.Map(rapid.Uint64(), func(n uint64) string { return operations[n*0x9e3779b97f4a7c15>>40%uint64(len(operations))] })
		prog.Processes = rapid.SliceOfN(rapid.SliceOfN(op, 1, 2), 2, 3).Draw(rt, "processes")
		return prog
	})
	compared, fullRuns, reducedRuns := 0, 0, 0
	for seed := range *generatedPrograms {
		prog := programs.Example(seed)
		want, full := prog.outcomes(t, sim.Unreduced())
		if full.Failure != nil {
			t.Fatalf("%+v: %v", prog, full.Failure)
		} else if !full.Exhausted {
			continue
		}
		var opts []sim.Option
		if prog.Isolated {
			opts = append(opts, sim.Isolated())
		}
		got, reduced := prog.outcomes(t, opts...)
		if !reduced.Exhausted || !maps.Equal(got, want) {
			missing := slices.DeleteFunc(slices.Collect(maps.Keys(want)), func(o string) bool { return got[o] })
			t.Fatalf("%+v: %v\nreached %d outcomes of %d, but not:\n%s", prog, reduced, len(got), len(want), strings.Join(missing, "\n"))
		}
		compared, fullRuns, reducedRuns = compared+1, fullRuns+full.Runs, reducedRuns+reduced.Runs
	}
	t.Logf("%d programs: %d runs without the reductions, %d with", compared, fullRuns, reducedRuns)
	if compared < *generatedPrograms/4 || reducedRuns*2 > fullRuns {
		t.Fatal("too few were compared, or too little was saved")
	}
}

func TestExhaustiveCatchesTheZooAndClearsItsTwins(t *testing.T) {
	for name, faults := range map[string]int{"watch-before-exists": 0, "lost-wake-up": 0, "late-latch": 0, "wait-for-self": 1} {
		s, _ := scenarios.Find(name)
		opts := []sim.Option{sim.Exhaustive(), sim.Faults(faults, sim.Disconnect)}
		if result := sim.Explore(t, s.Run, opts...); result.Exhausted || result.Failure == nil || !errors.Is(result.Failure.Err, sim.ErrStuck) {
			t.Errorf("%s: %v", name, result)
		}
		if result := sim.Explore(t, s.Twin, opts...); !result.Exhausted {
			t.Errorf("the twin of %s: %v %v", name, result, result.Failure)
		}
	}
}

func TestExhaustedMeansThatNothingIsLeft(t *testing.T) {
	scenario := isolatedMutex("a", "b")
	all := sim.Explore(t, scenario, sim.Exhaustive(), sim.Isolated(), noFaults)
	enough := sim.Explore(t, scenario, sim.Exhaustive(), sim.Isolated(), noFaults, sim.Runs(all.Runs))
	short := sim.Explore(t, scenario, sim.Exhaustive(), sim.Isolated(), noFaults, sim.Runs(all.Runs-1))
	if !all.Exhausted || !enough.Exhausted || short.Exhausted || short.Runs != all.Runs-1 {
		t.Fatalf("%v\n%v\n%v", all, enough, short)
	}
}

// isolatedMutex looks at the other holds only straight after Yield.
func isolatedMutex(names ...string) sim.Scenario {
	return func(w *sim.World) {
		var mu sync.Mutex
		var holds []*recipes.Hold
		enter := func(hold *recipes.Hold) error {
			mu.Lock()
			defer mu.Unlock()
			if slices.ContainsFunc(holds, func(other *recipes.Hold) bool { return other.Context().Err() == nil }) && hold.Context().Err() == nil {
				return errors.New("two holders")
			}
			holds = append(holds, hold)
			return nil
		}
		for _, name := range names {
			w.Go(name, func(p *sim.Process) error {
				hold, err := recipes.NewMutex(p.Client(), "/job").Lock(p.Context())
				if err != nil {
					return err
				}
				p.Yield()
				if err := enter(hold); err != nil {
					return err
				}
				p.Sleep(time.Minute)
				_ = hold.Unlock(p.Context())
				return nil
			})
		}
	}
}

func TestExhaustiveDoesNotStrandAProcessThatWaitsForAnother(t *testing.T) {
	result := sim.Explore(t, func(w *sim.World) {
		told := make(chan struct{})
		for _, name := range []string{"a", "b"} {
			w.Go(name, func(p *sim.Process) error {
				if _, _, err := p.Client().Get("/"); err != nil {
					return err
				}
				told <- struct{}{}
				return nil
			})
		}
		w.Go("listener", func(*sim.Process) error {
			<-told
			<-told
			return nil
		})
	}, sim.Exhaustive(), noFaults)
	if !result.Exhausted {
		t.Fatal(result, result.Failure)
	}
}

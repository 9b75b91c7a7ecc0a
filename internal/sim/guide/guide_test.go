package guide_test

import (
	"iter"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/sim/guide"
	"github.com/zksim/zksim/internal/sim/sched"
	"github.com/zksim/zksim/internal/testkit/toyrun"
)

// busy has every kind of step that the toy knows, and something for every kind of fault to hit.
var busy = toyrun.Program{Scripts: []string{"xyz", "xy", "zzx"}, Replies: true, Rest: time.Second, Members: 3}

func everyKind() (kinds []sched.Fault) {
	for kind := sched.Disconnect; kind <= sched.LastFault; kind++ {
		kinds = append(kinds, kind)
	}
	return kinds
}

// search yields so many attempts with their runs. It fails the test at a step that is not allowed.
func search(t *testing.T, p toyrun.Program, cfg guide.Config, runs int) iter.Seq2[*guide.Attempt, toyrun.Run] {
	cfg.Members, cfg.StepLimit = max(p.Members, 1), toyrun.StepLimit
	cfg.Off = sched.Stalls // The toy would count them as faults.
	return func(yield func(*guide.Attempt, toyrun.Run) bool) {
		g, c := guide.New(cfg), guide.NewChooser()
		for range runs {
			a := g.Plan()
			c.Follow(a)
			run := p.Play(t, c)
			guide.Learn(c)
			if !yield(a, run) {
				return
			}
		}
	}
}

func TestTheSeedDecidesTheRuns(t *testing.T) {
	type plan struct {
		seed    uint64
		layout  int
		choices []sched.Choice
	}
	plansOf := func(seed uint64) (plans []plan) {
		for a, run := range search(t, busy, guide.Config{Seed: seed, Budget: 2, Kinds: everyKind()}, 200) {
			job := a.Job(sched.Job{})
			plans = append(plans, plan{job.Seed, job.Setting.Layout, run.Choices})
		}
		return plans
	}
	again, other := plansOf(1), plansOf(2)
	for i, p := range plansOf(1) {
		if p.seed != again[i].seed || p.layout != again[i].layout || !slices.Equal(p.choices, again[i].choices) {
			t.Fatalf("run %d differs with the same seed", i)
		}
		if p.seed == other[i].seed || slices.Equal(p.choices, other[i].choices) {
			t.Fatalf("run %d is the same with another seed", i)
		}
	}
}

func TestAnyChooserRepeatsAnAttempt(t *testing.T) {
	for a, run := range search(t, busy, guide.Config{Seed: 1, Budget: 3, Kinds: everyKind()}, 300) {
		c := guide.NewChooser()
		c.Follow(a)
		for range 2 {
			if again := busy.Play(t, c); !slices.Equal(again.Choices, run.Choices) {
				t.Fatalf("a run went %s, and then %s", run.Order, again.Order)
			}
		}
	}
}

func TestTheFirstRunHasNoFault(t *testing.T) {
	for seed := range uint64(20) {
		for _, run := range search(t, busy, guide.Config{Seed: seed, Budget: 3, Kinds: everyKind()}, 1) {
			if len(run.Faults) > 0 {
				t.Errorf("with seed %d it is %s", seed, run.Order)
			}
		}
	}
}

func TestTheBudgetIsUsedAndNeverExceeded(t *testing.T) {
	for _, budget := range []int{0, 1, 2, 3, 4, 7} {
		most := 0
		for _, run := range search(t, busy, guide.Config{Seed: 1, Budget: budget, Kinds: everyKind()}, 500) {
			most = max(most, len(run.Faults))
		}
		if most != budget {
			t.Errorf("with a budget of %d, the most faults in a run are %d", budget, most)
		}
	}
}

func TestABarrageStrikesOneRoleMoreOftenThanAimingDoes(t *testing.T) {
	const budget = 12
	p := toyrun.Program{Scripts: []string{"mnopqrstuvwxyz"}, Replies: true}
	most := 0
	for _, run := range search(t, p, guide.Config{Seed: 1, Budget: budget, Kinds: []sched.Fault{sched.Disconnect}}, 300) {
		most = max(most, len(run.Faults))
	}
	if most <= budget/2 || most > budget {
		t.Errorf("the most faults in a run are %d", most)
	}
}

func TestOnlyTheAllowedKindsStrike(t *testing.T) {
	sets := [][]sched.Fault{everyKind(), {sched.Crash, sched.Depose}}
	for _, kind := range everyKind() {
		sets = append(sets, []sched.Fault{kind})
	}
	for _, allowed := range sets {
		var struck []sched.Fault
		for _, run := range search(t, busy, guide.Config{Seed: 1, Budget: 3, Kinds: allowed}, 150) {
			for _, f := range run.Faults {
				struck = append(struck, f.Kind)
			}
		}
		slices.Sort(struck)
		if got := slices.Compact(struck); !slices.Equal(got, allowed) {
			t.Errorf("%v struck, want %v", got, allowed)
		}
	}
}

// Play does the checking. Here most targets cannot be hit: processes end early, and there is no ensemble.
func TestEveryChosenStepIsAllowed(t *testing.T) {
	p := toyrun.Program{Scripts: []string{"x", "", "xyzxyz", "y"}, Replies: true, Rest: time.Second}
	taken := map[sched.StepKind]bool{}
	for _, run := range search(t, p, guide.Config{Seed: 1, Budget: 4, Kinds: everyKind()}, 1000) {
		for _, c := range run.Choices {
			taken[c.Kind] = true
		}
	}
	if len(taken) != 4 {
		t.Errorf("it took only %v, want requests, replies, time and faults", taken)
	}
}

func TestRandomReachesEveryOrderWithinItsBudget(t *testing.T) {
	p := toyrun.Program{Scripts: []string{"xx", "xx"}}
	for budget, want := range []int{6, 6 + 40} { // A fault can come before each write, to either process that has one left.
		seen := map[string]bool{}
		for _, run := range search(t, p, guide.Config{Seed: 1, Budget: budget, Kinds: []sched.Fault{sched.Disconnect}}, 500) {
			seen[run.Order] = true
			if len(run.Faults) > budget {
				t.Errorf("%s has more than %d faults", run.Order, budget)
			}
		}
		if len(seen) > want || len(seen) < want*2/3 {
			t.Errorf("with %d faults it made %d of %d runs", budget, len(seen), want)
		}
	}
}

// Faults at random would nearly all hit the heartbeats.
func TestEachCallSiteIsStruckByEachKind(t *testing.T) {
	beats := strings.Repeat("h", 30)
	p := toyrun.Program{Scripts: []string{beats + "x" + beats + "y", beats + "z" + beats}, Replies: true}
	kinds := []sched.Fault{sched.Disconnect, sched.Delay, sched.Partition, sched.Crash, sched.Pause, sched.Expire}
	for seed := range uint64(3) {
		struck := map[toyrun.Fault]bool{}
		for _, run := range search(t, p, guide.Config{Seed: seed, Budget: 1, Kinds: kinds}, 200) {
			for _, f := range run.Faults {
				struck[f] = true
			}
		}
		for _, node := range []byte("hxyz") {
			for _, kind := range kinds {
				if !struck[toyrun.Fault{Kind: kind, Node: node}] {
					t.Errorf("seed %d: the write to %c has had no %v", seed, node, kind)
				}
			}
		}
	}
}

func TestARunThatReachesAGoalIsBuiltUpon(t *testing.T) {
	isRare := func(order string) bool { return strings.HasPrefix(order, "abbaab") }
	// sequels counts the different runs that begin in the rare way.
	sequels := func(seed uint64, goal func(string) bool) int {
		p := toyrun.Program{Scripts: []string{"xxxxxxxx", "xxxxxxxx"}, Goal: goal}
		orders := map[string]bool{}
		for _, run := range search(t, p, guide.Config{Seed: seed, Budget: 1, Kinds: []sched.Fault{sched.Disconnect}}, 1000) {
			if isRare(run.Order) {
				orders[run.Order] = true
			}
		}
		return len(orders)
	}
	for seed := range uint64(3) {
		if with, without := sequels(seed, isRare), sequels(seed, nil); with < max(3*without, 50) {
			t.Errorf("seed %d: %d runs go on from the goal, and %d if it is no goal", seed, with, without)
		}
	}
}

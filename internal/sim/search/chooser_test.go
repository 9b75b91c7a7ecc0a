package search

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/sim/guide"
	"github.com/zksim/zksim/internal/sim/sched"
)

// Choosers are tested here on a toy with no server, goroutine or clock. Package sim tests them on real runs.

// toy is a sched.View of processes that each send so many writes to one place.
type toy struct {
	left    []int
	crashed []bool
	choices []sched.Choice
	faults  int
	touched network.Access
	places  []uint64 // that each process writes to
}

func newToy(writes int, places ...uint64) *toy {
	return &toy{left: slices.Repeat([]int{writes}, len(places)), crashed: make([]bool, len(places)), places: places}
}

func (y *toy) Options() (options []sched.Option) {
	for who, left := range y.left {
		if left > 0 && !y.crashed[who] {
			options = append(options, sched.Option{Step: sched.Step{Kind: sched.StepRequest, Who: int32(who)}, Peer: sched.Nobody})
		}
	}
	return options
}

func (y *toy) Process(who int32) sched.ProcessState {
	return sched.ProcessState{Started: true, Running: !y.crashed[who]}
}

func (y *toy) Plainest() int                           { return 0 }
func (y *toy) Traits(int) network.Traits               { return network.Traits{IsWrite: true, IsCall: true} }
func (y *toy) Site(int) network.Site                   { return network.Site{Call: 1, Form: 1} }
func (y *toy) Latest() sched.Choice                    { return y.choices[len(y.choices)-1] }
func (y *toy) Goals() int                              { return 0 }
func (y *toy) Member(int) (int, bool)                  { return 0, true }
func (y *toy) Taken() int                              { return len(y.choices) }
func (y *toy) Turn() int32                             { return 0 }
func (y *toy) Faults() int                             { return y.faults }
func (y *toy) Now() time.Duration                      { return 0 }
func (y *toy) NextWake() (time.Duration, bool)         { return 0, false }
func (y *toy) Members() int                            { return 1 }
func (y *toy) Processes() int                          { return len(y.left) }
func (y *toy) CanSuffer(s sched.Step) bool             { return !y.crashed[s.Who] && y.left[s.Who] > 0 }
func (y *toy) SessionTimeout(sched.Step) time.Duration { return 10 * time.Second }
func (y *toy) Touched() network.Access                 { return y.touched }
func (y *toy) AdminCalls() int64                       { return 0 }
func (y *toy) ServerIsWatched() bool                   { return false }
func (y *toy) CanLinger(time.Duration) bool            { return false }
func (y *toy) ProcessesTalk() bool                     { return false }

// play returns the order of the writes, as in "aba", with a capital for a fault.
func (y *toy) play(t *testing.T, c sched.Chooser) (order string) {
	c.Begin()
	for len(y.Options()) > 0 {
		s, ok := c.Choose(y)
		if !ok {
			break
		}
		if !sched.Allows(y, s) {
			t.Fatalf("after %q it chose %+v", order, s)
		}
		y.choices = append(y.choices, sched.Choice{Step: s, Pick: int32(sched.Find(y.Options(), s))})
		if s.Kind == sched.StepFault {
			y.faults++
			y.crashed[s.Who] = s.Fault == sched.Crash
			order += string('A' + s.Who)
		} else {
			y.left[s.Who]--
			y.touched = network.Access{Reads: y.places[s.Who], Writes: y.places[s.Who]}
			order += string('a' + s.Who)
		}
		c.Observe(y)
	}
	outcome := sched.Outcome{Choices: y.choices}
	c.End(&outcome)
	if outcome.Err != nil {
		t.Fatal(outcome.Err)
	}
	return order
}

func configured(t *testing.T, budget int, kinds ...sched.Fault) *Config {
	cfg := Defaults()
	cfg.Budget, cfg.Kinds = budget, kinds
	if err := cfg.Complete(); err != nil {
		t.Fatal(err)
	}
	cfg.Seed = 1
	return cfg
}

// explored returns the orders of the runs that had something new in them.
func explored(t *testing.T, e *explorer, writes int, places ...uint64) (orders []string) {
	for more := true; more; more = e.advance() {
		if order := newToy(writes, places...).play(t, e); !e.covered {
			orders = append(orders, order)
		}
	}
	slices.Sort(orders)
	return orders
}

func TestExplorerTriesEachOrderThatCanDiffer(t *testing.T) {
	for want, orders := range map[string][]string{
		"aabb abab abba baab baba bbaa": explored(t, &explorer{watch: new(serverWatch), cfg: configured(t, 0)}, 2, 1, 1),
		"aabb":                          explored(t, &explorer{watch: new(serverWatch), cfg: configured(t, 0)}, 2, 1, 2),
		"A a":                           explored(t, &explorer{watch: new(serverWatch), cfg: configured(t, 1, sched.Crash), budget: 1}, 1, 1),
	} {
		if got := strings.Join(orders, " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func randomRuns(t *testing.T, cfg *Config, each func(y *toy, order string)) {
	g, c := cfg.newGuide(1, cfg.Budget), guide.NewChooser()
	for index := range 500 {
		c.Follow(g.Plan())
		y := newToy(2, 1, 1)
		order := y.play(t, c)
		if again := newToy(2, 1, 1).play(t, c); again != order {
			t.Fatalf("run %d went %s, and then %s", index, order, again)
		}
		guide.Learn(c)
		each(y, order)
	}
}

func TestRandomReachesEveryOrderWithinItsBudget(t *testing.T) {
	for budget, want := range []int{6, 6 + 40} { // A fault can come before each write, to either process that has one left.
		seen := map[string]bool{}
		randomRuns(t, configured(t, budget, sched.Disconnect), func(y *toy, order string) {
			seen[order] = true
			if y.faults > budget {
				t.Errorf("%s has more than %d faults", order, budget)
			}
		})
		if len(seen) > want || len(seen) < want*2/3 {
			t.Errorf("with %d faults it made %d of %d runs", budget, len(seen), want)
		}
	}
}

func TestATokenRepeatsItsRun(t *testing.T) {
	cfg := configured(t, 2)
	randomRuns(t, cfg, func(y *toy, order string) {
		parsed, err := parseToken(newToken(cfg.Setting, false, &sched.Outcome{Choices: y.choices}).String())
		if err != nil {
			t.Fatal(err)
		}
		if again := newToy(2, 1, 1).play(t, &replayer{token: parsed}); again != order {
			t.Errorf("%s was repeated as %s", order, again)
		}
	})
}

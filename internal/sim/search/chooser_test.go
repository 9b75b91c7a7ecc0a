package search

import (
	"slices"
	"strings"
	"testing"

	"github.com/zksim/zksim/internal/sim/guide"
	"github.com/zksim/zksim/internal/sim/sched"
	"github.com/zksim/zksim/internal/testkit/toyrun"
)

// Choosers are tested here on a toy with no server, goroutine or clock. Package sim tests them on real runs.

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
func explored(t *testing.T, e *explorer, scripts ...string) (orders []string) {
	program := toyrun.Program{Scripts: scripts}
	for more := true; more; more = e.advance() {
		if run := program.Play(t, e); !e.covered {
			orders = append(orders, run.Order)
		}
	}
	slices.Sort(orders)
	return orders
}

func TestExplorerTriesEachOrderThatCanDiffer(t *testing.T) {
	for want, orders := range map[string][]string{
		"aabb abab abba baab baba bbaa": explored(t, &explorer{watch: new(serverWatch), cfg: configured(t, 0)}, "xx", "xx"),
		"aabb":                          explored(t, &explorer{watch: new(serverWatch), cfg: configured(t, 0)}, "xx", "yy"),
		"A a":                           explored(t, &explorer{watch: new(serverWatch), cfg: configured(t, 1, sched.Crash), budget: 1}, "x"),
	} {
		if got := strings.Join(orders, " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestATokenRepeatsItsRun(t *testing.T) {
	cfg, program := configured(t, 2), toyrun.Program{Scripts: []string{"xx", "xx"}}
	g, c := cfg.newGuide(1, cfg.Budget), guide.NewChooser()
	for range 500 {
		c.Follow(g.Plan())
		run := program.Play(t, c)
		guide.Learn(c)
		parsed, err := parseToken(newToken(cfg.Setting, false, &sched.Outcome{Choices: run.Choices}).String())
		if err != nil {
			t.Fatal(err)
		}
		if again := program.Play(t, &replayer{token: parsed}); again.Order != run.Order {
			t.Errorf("%s was repeated as %s", run.Order, again.Order)
		}
	}
}

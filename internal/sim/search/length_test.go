package search

import (
	"testing"

	"github.com/zksim/zksim/internal/sim/sched"
)

// lengthOf is how many runs c makes if each is like o.
func lengthOf(t *testing.T, c *Config, o sched.Outcome) int {
	if err := c.Complete(); err != nil {
		t.Fatal(err)
	}
	o.Choices = make([]sched.Choice, o.Steps)
	var e effort
	for e.runs < c.wantedRuns(&e) {
		e.add(&o, true)
	}
	return e.runs
}

func TestTheDefaultLengthFitsTheProgram(t *testing.T) {
	for name, c := range map[string]struct {
		run  sched.Outcome
		want int
	}{
		"tiny":             {sched.Outcome{Steps: 5}, 1000},
		"small":            {sched.Outcome{Steps: 50}, 1250},
		"middling":         {sched.Outcome{Steps: 390}, 15_000},
		"with connections": {sched.Outcome{Steps: 390, Dialled: true}, 2000},
		"huge":             {sched.Outcome{Steps: 50_000}, 1000},
	} {
		if got := lengthOf(t, Defaults(), c.run); got != c.want {
			t.Errorf("%s: %d runs, want %d", name, got, c.want)
		}
	}
}

func TestAGivenLengthIsExact(t *testing.T) {
	c := Defaults()
	c.Runs, c.RunsGiven = 1000, true
	if got := lengthOf(t, c, sched.Outcome{Steps: 390}); got != 1000 {
		t.Errorf("%d runs with the option", got)
	}
	t.Setenv("ZKSIM_RUNS", "7")
	if got := lengthOf(t, Defaults(), sched.Outcome{Steps: 390}); got != 7 {
		t.Errorf("%d runs with the variable", got)
	}
}

func TestShardsShareTheDefaultLength(t *testing.T) {
	const shards = 3
	total := 0
	for shard := range shards {
		c := Defaults()
		c.Shard, c.Shards = shard+1, shards
		total += lengthOf(t, c, sched.Outcome{Steps: 390})
	}
	if total != 15_000 {
		t.Errorf("%d runs in all", total)
	}
}

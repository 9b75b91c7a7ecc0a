package search

import (
	"fmt"
	"slices"
	"testing"

	"github.com/zksim/zksim/internal/sim/guide"
	"github.com/zksim/zksim/internal/sim/sched"
	"github.com/zksim/zksim/internal/sim/trace"
)

// VerifyReplays is for tests of the simulator. It makes random runs, repeats each
// from its token, and returns the first that differs in a step or in how it ends.
func VerifyReplays(t *testing.T, scenario func(*sched.World), cfg *Config) error {
	s := newSearch(t, scenario, cfg)
	defer s.shared.Solo.Leave()
	rn := sched.NewRunner(s.shared)
	defer rn.Close()
	planner, chooser := newPlanner(cfg), guide.NewChooser()
	for index := range cfg.Runs {
		first := runAttempt(s, rn, chooser, planner.plan())
		guide.Learn(chooser)
		first.Choices = slices.Clone(first.Choices)
		token, err := parseToken(s.tokenOf(&first).String())
		if err != nil {
			return err
		}
		token.complete(cfg.Setting)
		again := rn.Run(s.replayJob(token, index%50 == 0))
		if slices.EqualFunc(first.Choices, again.Choices, sched.Choice.Repeats) && fmt.Sprint(first.Err) == fmt.Sprint(again.Err) {
			continue
		}
		differed := fmt.Sprintf("%d steps and %v, then %d and %v", len(first.Choices), first.Err, len(again.Choices), again.Err)
		again = rn.Run(s.replayJob(token, true))
		return fmt.Errorf("run %d of seed %d: %s\nonce more, %s\n%v",
			index, cfg.Seed, differed, firstDifference(&first, &again), trace.Text(trace.NewReport(&again).Steps))
	}
	return nil
}

package sim

import (
	"fmt"
	"slices"
	"testing"
	"time"
)

// Unreduced makes Exhaustive try every order, even those that make no difference.
func Unreduced() Option { return func(c *config) { c.unreduced = true } }

// Impatient shortens the real time for which a step may hang.
func Impatient(t *testing.T) {
	blocked, busy := blockedLimit, busyLimit
	blockedLimit, busyLimit = 200*time.Millisecond, 300*time.Millisecond
	t.Cleanup(func() { blockedLimit, busyLimit = blocked, busy })
}

// ReplayEach makes random runs, repeats each from its token, and returns the
// first that differs in a step or in how it ends.
func ReplayEach(t *testing.T, scenario Scenario, opts ...Option) error {
	cfg, err := newConfig(opts)
	if err != nil {
		return err
	}
	s := newSearch(t, scenario, cfg)
	defer s.solo.leave()
	rn := s.newRunner()
	defer rn.close()
	scout := newRandom(cfg, nil)
	s.randomRun(rn, scout, 0)
	chooser := newRandom(cfg, scout.seen)
	for index := range cfg.runs {
		first := s.randomRun(rn, chooser, index)
		first.choices = slices.Clone(first.choices)
		token, err := parseToken(s.tokenOf(&first).String())
		if err != nil {
			return err
		}
		j := s.replayJob(token)
		j.traced = index%50 == 0
		if again := rn.do(j); !slices.Equal(first.choices, again.choices) || fmt.Sprint(first.err) != fmt.Sprint(again.err) {
			differed := fmt.Sprintf("%d steps and %v, then %d and %v", len(first.choices), first.err, len(again.choices), again.err)
			j.traced = true
			again = rn.do(j)
			return fmt.Errorf("run %d of seed %d: %s\nonce more, %s\n%v", index, cfg.seed, differed, firstDifference(&first, &again), again.tracer.steps)
		}
	}
	return nil
}

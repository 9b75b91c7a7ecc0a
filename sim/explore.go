package sim

import (
	"testing"

	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/sched"
	"github.com/zksim/zksim/internal/sim/search"
)

// Explore searches for a run of s that fails, and returns what it found. It
// leaves t alone, and needs it only to open bubbles; do not call it inside one.
func Explore(t *testing.T, s Scenario, opts ...Option) Result {
	cfg, err := newConfig(opts)
	if err != nil {
		return Result{Failure: &Failure{Err: err}}
	}
	result, _ := explore(t, s, cfg)
	return result
}

func explore(t *testing.T, s Scenario, cfg *config) (Result, judge.Search) {
	if errNoOverlay != nil {
		return Result{Seed: cfg.Seed, Failure: &Failure{Err: errNoOverlay}}, judge.Search{}
	}
	found := search.Explore(t, func(w *sched.World) { s((*World)(w)) }, cfg)
	return newResult(found), found.Evidence
}

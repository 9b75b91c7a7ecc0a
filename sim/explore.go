package sim

import (
	"testing"

	"github.com/zksim/zksim/internal/sim/sched"
	"github.com/zksim/zksim/internal/sim/search"
	"github.com/zksim/zksim/internal/sim/trace"
)

// Explore searches for a run of s that fails, and returns what it found. It
// leaves t alone, and needs it only to open bubbles; do not call it inside one.
// It neither saves a failure nor reads one.
func Explore(t *testing.T, s Scenario, opts ...Option) Result {
	cfg, err := newConfig(opts)
	if err != nil {
		return Result{Failure: &Failure{Err: err}}
	}
	return newResult(explore(t, s, cfg))
}

func explore(t *testing.T, s Scenario, cfg *config) search.Result {
	if errNoOverlay != nil {
		return search.Result{Seed: cfg.Seed, Failures: []search.Failure{{Report: &trace.Report{Err: errNoOverlay}}}}
	}
	return search.Explore(t, func(w *sched.World) { s((*World)(w)) }, cfg)
}

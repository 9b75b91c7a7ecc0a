package simtest

import (
	"testing"

	"github.com/zksim/zksim/internal/sim/saved"
	"github.com/zksim/zksim/internal/sim/sched"
	"github.com/zksim/zksim/internal/sim/search"
	"github.com/zksim/zksim/sim"
)

// Search is sim.Check with no files and no verdict. It tries the given saved failures first, and transcribes a new one.
func Search(t *testing.T, s sim.Scenario, files map[string]*saved.Failure, opts ...sim.Option) search.Result {
	t.Helper()
	cfg := search.Defaults()
	for _, opt := range opts {
		opt(cfg)
	}
	if err := cfg.Complete(); err != nil {
		t.Fatal(err)
	}
	cfg.Saved = files
	if files == nil {
		cfg.Saved = make(map[string]*saved.Failure)
	}
	return search.Explore(t, func(w *sched.World) { s((*sim.World)(w)) }, cfg)
}

// FoundBy is the error that a saved failure alone leads to, or nil.
func FoundBy(t *testing.T, s sim.Scenario, file *saved.Failure, opts ...sim.Option) error {
	t.Helper()
	alone := func(c *search.Config) { c.Runs, c.RunsGiven, c.Unshrunk = 1, true, true }
	for _, f := range Search(t, s, map[string]*saved.Failure{"file": file}, append(opts, alone)...).Failures {
		if f.SavedAs != "" {
			return f.Err
		}
	}
	return nil
}

// WithBystander adds a harmless call ahead of all others.
func WithBystander(s sim.Scenario) sim.Scenario {
	return func(w *sim.World) {
		w.Go("bystander", func(p *sim.Process) error {
			_, _, _ = p.Client().Exists("/elsewhere")
			return nil
		})
		s(w)
	}
}

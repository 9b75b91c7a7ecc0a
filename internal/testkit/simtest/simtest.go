// Package simtest has what the simulator's tests share, with the overlay and without.
package simtest

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/zksim/zksim/sim"
)

// InCIOr is the number of seeds or runs for CI, or else a smaller one that keeps go test quick.
func InCIOr(full, quick int) int {
	if os.Getenv("CI") == "true" {
		return full
	}
	return quick
}

// Alone is a scenario of one process, named a.
func Alone(run func(*sim.World, *sim.Process) error) sim.Scenario {
	return func(w *sim.World) { w.Go("a", func(p *sim.Process) error { return run(w, p) }) }
}

// MustFail searches with seed 1, unless opts give another, and returns the failure.
func MustFail(t *testing.T, s sim.Scenario, opts ...sim.Option) *sim.Failure {
	t.Helper()
	result := sim.Explore(t, s, append([]sim.Option{sim.Seed(1)}, opts...)...)
	if result.Failure == nil {
		t.Fatalf("no failure in %v", result)
	}
	return result.Failure
}

// WantIs also wants the failure to have repeated, unless target says that it did not.
func WantIs(t *testing.T, f *sim.Failure, target error) {
	t.Helper()
	repeated := !errors.Is(f.Err, sim.ErrNondeterministic)
	if !errors.Is(f.Err, target) || !repeated && !errors.Is(target, sim.ErrNondeterministic) {
		t.Fatalf("want %q, got %v", target, f)
	}
}

// WantText wants each part to occur in text.
func WantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

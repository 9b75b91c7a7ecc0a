package fuzz

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/zksim/zksim/sim"
)

// Simulate runs s once, with rt drawing the schedule and the faults, and fails
// rt with the report. Call it in a rapid property, after drawing the inputs that
// s uses: rapid then shrinks inputs, schedule and faults together.
func Simulate(t *testing.T, rt *rapid.T, s sim.Scenario, opts ...sim.Option) {
	rt.Helper()
	// Within a Custom generator, rapid does not log each draw.
	result := rapid.Custom(func(rt *rapid.T) explored {
		draw := func(n int) int { return rapid.IntRange(0, n-1).Draw(rt, "choice") }
		draw(1) // rapid insists on one, even if the scenario fails before its first step.
		return explored{sim.Explore(t, s, append(slices.Clip(opts), sim.Draw(draw))...)}
	}).Draw(rt, "run")
	if result.Failure != nil {
		rt.Fatalf("sim: %v", result.Failure)
	}
}

type explored struct{ sim.Result }

// GoString is what rapid logs.
func (e explored) GoString() string { return e.String() }

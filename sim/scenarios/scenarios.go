// Package scenarios holds the simulations that "zksim run" checks: each
// recipe, which must pass, and each known flawed design, which must be caught.
//
//	s, _ := scenarios.Find("mutex")
//	sim.Check(t, s.Run, append(s.Options, sim.Ensemble(3))...)
//
// [All] lists them. [Recipes] has the recipes' scenarios with their processes left
// open, for a property test to generate.
package scenarios

import (
	"slices"

	"github.com/zksim/zksim/sim"
)

// Scenario is a named simulation.
type Scenario struct {
	Name, About string
	Run         sim.Scenario
	Options     []sim.Option
	Flawed      bool // the search is expected to fail it

	// Twin is a flawed design with its one flaw mended. It passes under the same Options.
	Twin sim.Scenario
}

// All returns every scenario, the correct ones first.
func All() []Scenario { return slices.Concat(recipeScenarios(), zoo(), goZookeeperScenarios()) }

// Find returns the scenario of that name.
func Find(name string) (Scenario, bool) {
	all := All()
	if i := slices.IndexFunc(all, func(s Scenario) bool { return s.Name == name }); i >= 0 {
		return all[i], true
	}
	return Scenario{}, false
}

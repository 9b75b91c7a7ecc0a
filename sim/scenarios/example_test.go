package scenarios_test

import (
	"fmt"
	"testing"

	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/sim/scenarios"
)

func ExampleFind() {
	s, _ := scenarios.Find("watch-before-exists")
	fmt.Println(s.Flawed, s.About)
	// Output: true F0: the predecessor goes between the listing and the watch
}

func TestThePackageExample(t *testing.T) {
	s, _ := scenarios.Find("mutex")
	sim.Check(t, s.Run, append(s.Options, sim.Ensemble(3))...)
}

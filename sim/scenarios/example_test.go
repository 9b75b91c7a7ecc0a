package scenarios_test

import (
	"fmt"

	"github.com/zksim/zksim/sim/scenarios"
)

func ExampleFind() {
	s, _ := scenarios.Find("watch-before-exists")
	fmt.Println(s.Flawed, s.About)
	// Output: true F0: the predecessor goes between the listing and the watch
}

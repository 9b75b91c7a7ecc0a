package sim

import (
	"errors"
	"fmt"
	"os"
	"testing"

	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/goruntime/overlay"
	"github.com/zksim/zksim/internal/sim/testmain"
)

// calledMain is set if plain go test gets the overlay too.
var calledMain bool

// errNoOverlay fails every simulation if Main could not get the overlay. Without it they could reach the real network.
var errNoOverlay error

// Main is for TestMain. It runs the package's tests in a build with the overlay,
// as "zksim test" does, and exits.
//
//	func TestMain(m *testing.M) { sim.Main(m) }
//
// Under the overlay a simulation controls whole processes: their goroutines,
// locks, connections, random numbers and output. Other tests run as ever. The
// build needs the go command and the package's source, and is cached. On a release
// of Go that the overlay does not work with, other tests run, and simulations fail.
//
// With ZKSIM_SHARDS=n, the tests run in n processes at once, each with a share of
// every random search.
func Main(m *testing.M) {
	calledMain = true
	if goruntime.OverlayOf(new(testing.T)) == nil {
		err := testmain.Rebuild()
		if errors.Is(err, overlay.ErrUnsupportedGo) {
			errNoOverlay = fmt.Errorf("%w: %w", ErrInconclusive, err)
			os.Exit(m.Run())
		}
		fmt.Fprintln(os.Stderr, "sim.Main:", err)
		os.Exit(1)
	}
	os.Exit(testmain.Run(m))
}

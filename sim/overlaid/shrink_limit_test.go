package overlaid

import (
	"strings"
	"testing"
	"time"

	"github.com/zksim/zksim/sim"
)

// failsAfterTicks has few steps, but many variants for shrinking to try.
func failsAfterTicks(ticks int) sim.Scenario {
	return alone(func(_ *sim.World, p *sim.Process) error {
		for range ticks {
			time.Sleep(time.Millisecond)
		}
		for range 30 {
			call(p)
		}
		return errBug
	})
}

func TestTimersCountTowardsTheLimitOfShrinking(t *testing.T) {
	const note = "(shrinking reached its limit)"
	wantText(t, mustFail(t, failsAfterTicks(50_000), noFaults).String(), note)
	if f := mustFail(t, failsAfterTicks(1), noFaults); strings.Contains(f.String(), note) {
		t.Errorf("shrinking was cut off:\n%v", f)
	}
}

package sim_test

import (
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/testkit/verdicts"
	"github.com/zksim/zksim/sim"
)

func TestKnownVerdicts(t *testing.T) {
	if leaksGoroutines(t) {
		verdicts.Check(t, inCIOr(500, 150))
	}
}

func TestALongSleepThatCannotBeSeenIsInconclusive(t *testing.T) {
	f := mustFail(t, alone(func(*sim.World, *sim.Process) error {
		time.Sleep(25 * time.Hour)
		return nil
	}))
	wantIs(t, f, sim.ErrInconclusive)
	wantText(t, f.String(), "time.Sleep", "Process.Sleep")
}

// Process b fails if the node appears between two looks, while a still waits for its reply.
func TestExhaustiveAllowsForALookAtTheServerThatComesLate(t *testing.T) {
	for name, look := range map[string]func(*sim.World) (isThere func() bool){
		"World.Server": func(w *sim.World) func() bool {
			return func() bool { return w.Server().Owner("/x") != 0 }
		},
		"a watch of World.Admin": func(w *sim.World) func() bool {
			_, _, events, _ := w.Admin().ExistsW("/x")
			return func() bool { return len(events) > 0 }
		},
	} {
		t.Run(name, func(t *testing.T) {
			wantIs(t, mustFail(t, func(w *sim.World) {
				isThere, isCalling := look(w), false
				w.Go("a", func(p *sim.Process) error {
					isCalling = true
					_, err := p.Client().Create("/x", nil, zk.FlagEphemeral, open)
					isCalling = false
					return err
				})
				w.Go("b", func(p *sim.Process) error {
					wasMissing := isCalling && !isThere()
					p.Yield()
					if wasMissing && isCalling && isThere() {
						return errBug
					}
					return nil
				})
			}, sim.Faults(0), sim.Exhaustive()), errBug)
		})
	}
}

func TestAPassSaysWhatNeedsTheOverlay(t *testing.T) {
	result := sim.Explore(t, builtIn(t, "mutex"), sim.Faults(1, sim.ClockJump, sim.Crash), sim.Runs(10))
	wantText(t, result.String(), "needs sim.Main: switches, split reads, skew, clockjump, the code's own timers")
}

package sim_test

import (
	"testing"

	"github.com/zksim/zksim/sim"
)

func TestResumedSessionMissesItsOwnWriteOnlyOnAFollower(t *testing.T) {
	var onLeader, onFollower int
	sim.Check(t, alone(func(w *sim.World, p *sim.Process) error {
		c := p.Client()
		if _, err := c.Create("/own", nil, 0, open); err == nil {
			return nil
		}
		isCommitted, _, _ := w.Admin().Exists("/own")
		if isSeen, _, err := c.Exists("/own"); err != nil || isSeen || !isCommitted {
			return nil
		}
		for _, session := range w.Server().Sessions() {
			switch {
			case session.ID != c.SessionID():
			case session.Member == w.Server().Leader():
				onLeader++
			default:
				onFollower++
			}
		}
		return nil
	}), sim.Seed(1), sim.Ensemble(3), sim.Faults(1, sim.Disconnect))
	if onLeader > 0 || onFollower == 0 {
		t.Errorf("%d misses on the leader, and %d on a follower", onLeader, onFollower)
	}
}

func TestTheFakeNeverRepeatsAWriteThatAServerHolds(t *testing.T) {
	once := producer{name: "a", leavesRetryToYou: true}
	sim.Check(t, once.scenario, sim.Seed(1), sim.Faults(4, sim.Depose, sim.Delay, sim.Pause), sim.Ensemble(3), sim.Runs(4000))
}

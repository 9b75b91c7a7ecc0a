package sim_test

import (
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// This is the scenario of docs/coverage.md.
func takeOver(w *sim.World) {
	tookOver := false
	for _, name := range []string{"a", "b"} {
		w.Go(name, func(p *sim.Process) error {
			for tries := range 30 {
				if _, err := p.Client().Create("/leader", nil, zk.FlagEphemeral, open); err == nil {
					tookOver = tookOver || tries > 0
					p.Sleep(time.Minute)
					break
				}
				p.Sleep(time.Second)
			}
			return nil
		})
	}
	w.Sometimes("a standby takes over", func() bool { return tookOver })
}

func TestAStandbyTakesOverOnlyAfterAFault(t *testing.T) {
	result := sim.Explore(t, takeOver, sim.Ensemble(1), sim.Seed(1))
	t.Log(result.Coverage.Table())
	if result.Failure != nil {
		t.Fatal(result.Failure)
	}
	t.Log(result)
	wantIs(t, mustFail(t, takeOver, noFaults, sim.Runs(20)), sim.ErrNeverReached)
}

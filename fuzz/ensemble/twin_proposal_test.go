package ensemble

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

var errInherited = errors.New("a write appeared only after its leader was replaced")

// inheritedWrite fails a run in which a write was still not committed when its
// client gave up, and is there under the next leader.
func inheritedWrite(w *sim.World) {
	srv := w.Server()
	leader := srv.Leader()
	var abandoned, seenUnderOldLeader bool
	written := func() bool { return strings.Contains(srv.Tree(), "inherited") }
	w.Go("writer", func(p *sim.Process) error {
		p.Yield()
		_, err := p.Client().Create("/inherited", nil, 0, zk.WorldACL(zk.PermAll))
		abandoned = err != nil && !written()
		p.Sleep(time.Minute)
		return nil
	})
	w.Invariant(func() error {
		seenUnderOldLeader = seenUnderOldLeader || srv.Leader() == leader && written()
		return nil
	})
	w.Finally(func() error {
		if abandoned && !seenUnderOldLeader && written() {
			return errInherited
		}
		return nil
	})
}

// A leader that is heard but hears nothing cannot commit a write that its followers
// have logged. Only the simulator has that fault, so the two sides share no script.
func TestTwinNextLeaderCommitsWhatTheLastProposed(t *testing.T) {
	t.Run("sim", func(t *testing.T) {
		result := sim.Explore(t, inheritedWrite, sim.Ensemble(3), sim.Faults(1, sim.Isolate), sim.Seed(1), sim.Runs(5000))
		if result.Failure == nil || !errors.Is(result.Failure.Err, errInherited) {
			t.Errorf("no run has a write committed by the next leader: %v", result)
		}
	})
	t.Run("real", func(t *testing.T) {
		cluster := twinCluster.Get(t)
		onRealServers(t, func(s *stage) {
			writer, outside := s.connect(s.leader, longSession), s.connect(s.follower, longSession)

			cluster.Silence(s.follower, s.leader)
			cluster.Silence(s.other, s.leader)
			write := s.write(writer, "inherited")
			time.Sleep(twinTick)
			s.wantSuccess(s.read(outside, "old"))

			cluster.Isolate(s.leader)
			cluster.Reset(s.follower, s.leader)
			cluster.Reset(s.other, s.leader)
			s.awaitHandshakes(outside, 2)
			s.wantSuccess(s.read(outside, "inherited"))
			s.wantWaiting(write)
			s.wantConnectionLoss(write)
		})
	})
}

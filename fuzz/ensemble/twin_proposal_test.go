package ensemble

import (
	"testing"
	"time"
)

// A leader that is heard but hears nothing cannot commit a write that its followers
// have logged. Only the simulator has that fault, so the two sides share no script.
func TestTwinNextLeaderCommitsWhatTheLastProposed(t *testing.T) {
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

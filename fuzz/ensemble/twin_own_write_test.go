package ensemble

import (
	"testing"
	"time"
)

// resumeOn moves a session whose write is under way, and returns once it has resumed.
func (s *stage) resumeOn(member int, writer *client, write *call) {
	s.wantWaiting(write)
	writer.moveTo(member)
	s.wantConnectionLoss(write)
	s.awaitHandshakes(writer, 2)
}

func TestTwinReadOnIsolatedLeaderWaitsForItsSessionsWrite(t *testing.T) {
	twin(t, func(s *stage) {
		bystander := s.connect(s.leader, longSession)
		writer := s.abandonWrite(s.leader, s.leader)
		s.awaitHandshakes(writer, 2)
		read := s.read(writer, "late")
		s.wantSuccess(s.read(bystander, "old"))
		time.Sleep(twinTick / 2)
		s.wantWaiting(read)
		s.heal()
		s.wantSuccess(read)
	})
}

// The write is proposed and not committed as the session moves. The model's side is in sim/own_write_test.go.
func TestTwinResumedSessionMissesItsWriteOnlyOnAFollower(t *testing.T) {
	cluster := twinCluster.Get(t)
	readAfterMove := func(s *stage, from, to int) string {
		writer, bystander := s.connect(from, longSession), s.connect(to, longSession)
		cluster.SlowDisks(2 * twinTick)
		write := s.write(writer, "own")
		time.Sleep(twinTick / 2)
		s.resumeOn(to, writer, write)
		s.wantSuccess(s.read(bystander, "old"))
		var data []byte
		s.do("a read", func() (err error) {
			data, _, err = writer.Get(s.root)
			return err
		})
		s.heal()
		s.await("the write to commit", func() bool { return s.result(s.read(bystander, "own")) == nil })
		return string(data)
	}
	t.Run("leader", func(t *testing.T) {
		onRealServers(t, func(s *stage) {
			if data := readAfterMove(s, s.follower, s.leader); data != "own" {
				t.Errorf("the leader answered %q ahead of the session's own write", data) // One miss refutes the model.
			}
		})
	})
	t.Run("follower", func(t *testing.T) {
		onRealServers(t, func(s *stage) {
			data := readAfterMove(s, s.leader, s.follower)
			s.want(data == "old", "the follower answered %q", data)
		})
	})
}

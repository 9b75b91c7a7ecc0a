package ensemble

import (
	"testing"
	"time"

	"github.com/go-zookeeper/zk"
)

// wantServiceUntilSyncLimit checks that a member which was cut off at the given
// moment keeps a client until about syncLimit, and then takes no other. The
// client has a short session, so it would hang up by itself if pings went unanswered.
func (s *stage) wantServiceUntilSyncLimit(member int, pinging *client, cut time.Time) {
	// Its last news may be half a tick older than the cut, and a leader looks only once a tick.
	earliest, latest := syncLimit-twinTick*3/4, syncLimit+twinTick/2
	if member == s.leader {
		latest += twinTick
	}
	served := s.awaitDrop(pinging).Sub(cut)
	s.t.Logf("served for %.2f ticks", float64(served)/float64(twinTick))
	s.want(earliest < served && served < latest, "the member served for %v, want %v to %v", served, earliest, latest)

	newcomer := s.open(member, longSession)
	s.await("a refusal", func() bool { return newcomer.dials.Load() > 1 })
	s.want(newcomer.handshakes.Load() == 0, "the member took a client after it gave up")
}

// wantHandshakeWaiting checks that a client's latest connection is neither answered nor refused.
func (s *stage) wantHandshakeWaiting(name string, c *client, earlier int32) {
	dials, answers := c.dials.Load()-earlier, c.handshakes.Load()-earlier
	s.want(dials == 1 && answers == 0, "the handshake of %s did not wait: %d dials, %d answers", name, dials, answers)
}

func TestTwinIsolatedFollowerServesStaleReadsThenGivesUp(t *testing.T) {
	twin(t, func(s *stage) {
		outside := s.connect(s.leader, longSession)
		writer := s.connect(s.follower, longSession)
		reader := s.connect(s.follower, shortSession)
		owned := s.ephemeral(reader)

		s.isolate(s.follower)
		cut := time.Now()
		lost := s.write(writer, "lost")
		s.wantSuccess(s.write(outside, "new"))
		s.awaitDeletion(outside, owned)
		s.wantSuccess(s.read(reader, "old"))
		s.want(s.exists(reader, owned), "the follower knows of the expiry")
		s.wantServiceUntilSyncLimit(s.follower, reader, cut)
		s.wantConnectionLoss(lost)

		sleepUntil(cut.Add(syncLimit + twinTick)) // The leader gives up on the follower too.
		s.heal()
		s.wantCommitted("new")
	})
}

func TestTwinRequestsWaitOnIsolatedMemberUntilItHeals(t *testing.T) {
	script := func(s *stage, member int) {
		writer, syncer := s.connect(member, longSession), s.connect(member, longSession)
		closer, returning := s.connect(member, longSession), s.connect(member, longSession)
		outside := s.connect(s.other, longSession)
		owned := s.ephemeral(closer)
		s.await("the node to reach another member", func() bool { return s.exists(outside, owned) })

		s.isolate(member)
		write := s.write(writer, "late")
		closing := begin("Close", func() error {
			closer.Close()
			return nil
		})
		newcomer := s.open(member, longSession)
		returning.moveTo(member)
		time.Sleep(twinTick / 2)
		behind, sync := s.read(writer, "late"), s.sync(syncer)
		time.Sleep(twinTick) // Close itself gives up after a second.
		s.wantWaiting(write, behind, closing)
		s.wantHandshakeWaiting("a new session", newcomer, 0)
		s.want(s.exists(outside, owned), "the close was committed")
		if member == s.leader { // It asks nobody about these two.
			s.wantSuccess(sync)
			s.awaitHandshakes(returning, 2)
		} else {
			s.wantWaiting(sync)
			s.wantHandshakeWaiting("an old session", returning, 1)
		}

		s.heal()
		s.wantSuccess(write, behind, sync)
		s.awaitHandshakes(newcomer, 1)
		s.awaitHandshakes(returning, 2)
		healed := time.Now()
		s.want(s.awaitDeletion(outside, owned).Sub(healed) < syncLimit, "the session was left to expire")
	}
	t.Run("follower", func(t *testing.T) { twin(t, func(s *stage) { script(s, s.follower) }) })
	t.Run("leader", func(t *testing.T) { twin(t, func(s *stage) { script(s, s.leader) }) })
}

// abandonWrite has a client send a write to a member that is then isolated, and leave for another.
func (s *stage) abandonWrite(member, next int) *client {
	writer := s.connect(member, longSession)
	s.isolate(member)
	write := s.write(writer, "late")
	time.Sleep(twinTick / 2)
	s.wantWaiting(write)
	writer.moveTo(next)
	s.wantConnectionLoss(write)
	return writer
}

func TestTwinWriteCommitsAfterItsClientHungUp(t *testing.T) {
	script := func(s *stage, member int) {
		outside := s.connect(s.other, longSession)
		s.abandonWrite(member, nowhere)
		time.Sleep(twinTick / 2)
		s.wantSuccess(s.read(outside, "old"))
		s.heal()
		s.wantCommitted("late")
	}
	t.Run("follower", func(t *testing.T) { twin(t, func(s *stage) { script(s, s.follower) }) })
	t.Run("leader", func(t *testing.T) { twin(t, func(s *stage) { script(s, s.leader) }) })
}

func TestTwinPipelinedWritesAllCommitLate(t *testing.T) {
	twin(t, func(s *stage) {
		writer := s.connect(s.follower, longSession)
		s.isolate(s.follower)
		first := s.write(writer, "first")
		time.Sleep(twinTick / 4)
		second := s.write(writer, "second")
		time.Sleep(twinTick / 4)
		writer.moveTo(nowhere)
		s.wantConnectionLoss(first, second)
		s.heal()
		s.wantCommitted("second")
	})
}

func TestTwinCloseCommitsAfterItsClientHungUp(t *testing.T) {
	twin(t, func(s *stage) {
		outside, owner := s.connect(s.leader, longSession), s.connect(s.follower, longSession)
		owned := s.ephemeral(owner)
		s.isolate(s.follower)
		owner.stop()
		s.want(s.exists(outside, owned), "the close did not wait")
		s.heal()
		time.Sleep(twinTick)
		s.want(!s.exists(outside, owned), "the close was lost, and the session left to expire")
	})
}

func TestTwinLateWriteIsRefusedOnceItsSessionMoved(t *testing.T) {
	twin(t, func(s *stage) {
		writer := s.abandonWrite(s.follower, s.other)
		s.awaitHandshakes(writer, 2)
		s.heal()
		s.wantCommitted("old")
	})
}

// A leader has proposed the write before it hears of the move.
func TestTwinLateWriteOnLeaderPrecedesTheMove(t *testing.T) {
	twin(t, func(s *stage) {
		writer := s.abandonWrite(s.leader, s.other)
		time.Sleep(twinTick / 2)
		s.wantHandshakeWaiting("a session that moves", writer, 1)
		s.heal()
		s.awaitHandshakes(writer, 2)
		s.wantCommitted("late")
	})
}

func TestTwinIsolatedLeaderStallsEveryWriteUntilAnElection(t *testing.T) {
	twin(t, func(s *stage) {
		reader := s.connect(s.leader, shortSession)
		near, far := s.connect(s.leader, longSession), s.connect(s.follower, longSession)
		syncer := s.connect(s.other, longSession)

		s.isolate(s.leader)
		cut := time.Now()
		nearWrite, farWrite, sync := s.write(near, "near"), s.write(far, "far"), s.sync(syncer)
		sleepUntil(cut.Add(syncLimit - 2*twinTick))
		s.wantWaiting(nearWrite, farWrite, sync)
		s.wantSuccess(s.read(reader, "old"))
		s.wantServiceUntilSyncLimit(s.leader, reader, cut)
		s.wantConnectionLoss(nearWrite, farWrite, sync)

		s.awaitHandshakes(far, 2)
		s.ephemeral(far) // Writes commit again.
		s.heal()
		s.want(s.settle() != s.leader, "the same member leads")
		s.wantCommitted("old")
	})
}

func TestTwinDeposedLeaderServesBesideItsSuccessor(t *testing.T) {
	twin(t, func(s *stage) {
		outside := s.connect(s.follower, longSession)
		writer, returning := s.connect(s.leader, longSession), s.connect(s.leader, longSession)
		reader := s.connect(s.leader, shortSession)
		owned := s.ephemeral(reader)

		s.depose()
		cut := time.Now()
		lost := s.write(writer, "lost")
		s.awaitHandshakes(outside, 2)
		s.wantSuccess(s.write(outside, "new"))
		returning.moveTo(s.leader)
		s.awaitHandshakes(returning, 2)
		s.wantSuccess(s.sync(returning))
		s.wantSuccess(s.read(returning, "old"))

		s.want(s.exists(outside, owned), "the successor did not give the session its whole timeout")
		s.awaitDeletion(outside, owned)
		s.wantSuccess(s.sync(reader))
		s.want(s.exists(reader, owned), "the deposed leader knows of the expiry")
		s.wantServiceUntilSyncLimit(s.leader, reader, cut)
		s.wantConnectionLoss(lost)

		s.heal()
		s.wantCommitted("new")
	})
}

// resumes takes a session to a member, and reports whether that member takes it for alive.
func (s *stage) resumes(c *client, member int) bool {
	handshakes := c.handshakes.Load()
	c.moveTo(member)
	s.await("the answer to a handshake", func() bool { return c.handshakes.Load() > handshakes || c.expiries.Load() > 0 })
	return c.expiries.Load() == 0
}

// A client that has had no reply has no zxid by which it could be turned away.
func TestTwinDeposedLeaderDeniesSessionOfItsSuccessor(t *testing.T) {
	twin(t, func(s *stage) {
		outside := s.connect(s.follower, longSession)
		s.depose()
		s.awaitHandshakes(outside, 2)
		newcomer := s.connect(s.follower, longSession)
		s.want(!s.resumes(newcomer, s.leader), "the deposed leader resumed a session that it cannot know")
	})
}

func TestTwinDeposedLeaderResumesSessionThatItsSuccessorExpired(t *testing.T) {
	twin(t, func(s *stage) {
		outside, owner := s.connect(s.follower, longSession), s.connect(s.leader, shortSession)
		owned := s.ephemeral(owner)
		s.depose()
		s.awaitHandshakes(outside, 2)
		s.awaitDeletion(outside, owned)
		s.want(s.resumes(owner, s.leader), "the deposed leader knows of the expiry")
	})
}

// It hears nothing of the other members' clients, and times them out by itself.
func TestTwinDeposedLeaderDeniesLiveSessionThatItTimedOut(t *testing.T) {
	twin(t, func(s *stage) {
		outside, owner := s.connect(s.other, longSession), s.connect(s.follower, shortSession)
		owned := s.ephemeral(owner)
		s.depose()
		cut := time.Now()
		s.awaitHandshakes(outside, 2)
		s.awaitHandshakes(owner, 2)
		sleepUntil(cut.Add(shortSession + twinTick*3/2))
		s.want(!s.resumes(owner, s.leader), "the deposed leader resumed a session that it has not heard from for its timeout")
		s.want(s.exists(outside, owned), "the session has expired for the successor too")
	})
}

func TestTwinElectionTakesTime(t *testing.T) {
	twin(t, func(s *stage) {
		clients := []*client{s.connect(s.follower, longSession), s.connect(s.other, longSession)}
		owned := s.ephemeral(clients[0])

		s.depose()
		deposed := time.Now()
		back := s.await("a member to serve", func() bool {
			return clients[0].handshakes.Load() > 1 || clients[1].handshakes.Load() > 1
		})
		s.t.Logf("the election took %v", back.Sub(deposed))
		s.want(back.Sub(deposed) >= electionTime, "a member served after %v", back.Sub(deposed))
		for _, c := range clients {
			s.awaitHandshakes(c, 2)
			s.want(c.dials.Load() > 2, "no connection was refused during the election")
			s.want(s.exists(c, owned), "a session did not outlive the election")
		}
	})
}

func TestTwinFrozenMemberAnswersNothingUntilItHeals(t *testing.T) {
	twin(t, func(s *stage) {
		reader, writer := s.connect(s.follower, longSession), s.connect(s.follower, longSession)
		pinging := s.connect(s.follower, shortSession)

		s.freeze(s.follower)
		time.Sleep(twinTick / 4) // A signal takes a moment to stop every thread.
		read, write := begin("Exists", func() error {
			_, _, err := reader.Exists(s.root)
			return err
		}), s.write(writer, "late")
		newcomer := s.open(s.follower, longSession)
		time.Sleep(2 * twinTick)
		s.wantWaiting(read, write)
		s.wantHandshakeWaiting("a new session", newcomer, 0)
		s.want(pinging.drops.Load() > 0, "pings were answered")

		s.heal()
		s.wantSuccess(read, write)
		s.awaitHandshakes(newcomer, 1)
	})
}

// Unlike an isolated member, a frozen one cannot drop its clients at syncLimit.
func TestTwinFrozenLeaderIsReplacedAndKeepsItsConnections(t *testing.T) {
	twin(t, func(s *stage) {
		outside, writer := s.connect(s.follower, longSession), s.connect(s.leader, longSession)

		s.freeze(s.leader)
		frozen := time.Now()
		time.Sleep(twinTick / 4)
		lost := s.write(writer, "lost")
		stalled := s.awaitHandshakes(outside, 2).Sub(frozen)
		s.want(stalled > syncLimit-twinTick, "the others elected after %v", stalled)
		s.wantSuccess(s.write(outside, "new"))
		sleepUntil(frozen.Add(syncLimit + 2*twinTick))
		s.wantWaiting(lost)

		s.heal()
		s.wantConnectionLoss(lost)
		s.wantCommitted("new")
	})
}

// The clients did all they should: their follower could not report them.
func TestTwinLeaderExpiresLiveSessionsAsItHeals(t *testing.T) {
	script := func(s *stage, fault func(member int), keepsOwnClients bool) {
		outside := s.connect(s.other, longSession)
		near, far := s.connect(s.leader, shortSession), s.connect(s.follower, shortSession)
		nearNode, farNode, longNode := s.ephemeral(near), s.ephemeral(far), s.ephemeral(outside)

		fault(s.leader)
		time.Sleep(shortSession + twinTick*3/2) // Expiry is rounded up to a tick.
		s.want(s.exists(outside, farNode), "an expiry was committed without the leader")
		s.want(far.drops.Load() == 0, "the follower dropped its client")

		s.heal()
		s.awaitDeletion(outside, farNode)
		time.Sleep(twinTick)
		s.want(s.exists(outside, longNode), "a session expired before its timeout")
		kept := s.exists(outside, nearNode)
		s.want(kept == keepsOwnClients, "the leader kept the session of its own client: %v, want %v", kept, keepsOwnClients)
		s.want(outside.drops.Load() == 0, "there was an election")
	}
	t.Run("isolated", func(t *testing.T) { twin(t, func(s *stage) { script(s, s.isolate, true) }) })
	t.Run("frozen", func(t *testing.T) { twin(t, func(s *stage) { script(s, s.freeze, false) }) })
}

// A session can expire sooner than one timeout after a write that it committed.
func TestTwinTouchJustBeforeACutIsLost(t *testing.T) {
	twin(t, func(s *stage) {
		const timeout = 10 * twinTick // The first ping comes after the cut.
		outside := s.connect(s.leader, longSession)
		early, late := s.connect(s.follower, timeout), s.connect(s.follower, timeout)
		earlyNode, lateNode := s.ephemeral(early), s.ephemeral(late)

		time.Sleep(2 * twinTick) // More than a report and the rounding of an expiry can add.
		earlyTouch := time.Now()
		s.wantSuccess(s.write(early, "early"))
		time.Sleep(twinTick * 3 / 4)
		lateTouch := time.Now()
		s.wantSuccess(s.write(late, "late"))
		s.isolate(s.follower)

		lived := s.awaitDeletion(outside, lateNode).Sub(lateTouch)
		s.want(lived < timeout, "the touch counted: the session lived %v more", lived)
		lived = s.awaitDeletion(outside, earlyNode).Sub(earlyTouch)
		s.want(lived >= timeout, "a touch over half a tick before the cut was lost: the session lived %v more", lived)
	})
}

// The event races with the end of the connection, so many sessions try at once.
func TestTwinExpiringSessionHearsOfItsOwnNode(t *testing.T) {
	twin(t, func(s *stage) {
		const owners = 16
		outside := s.connect(s.leader, longSession)
		watches := make(map[string]<-chan zk.Event)
		for range owners {
			owner := s.connect(s.follower, shortSession)
			owned := s.ephemeral(owner)
			s.do("GetW", func() (err error) {
				_, _, watches[owned], err = owner.GetW(owned)
				return err
			})
		}

		s.isolate(s.follower)
		for owned := range watches {
			s.awaitDeletion(outside, owned)
		}
		s.heal()
		heard := 0
		for _, watch := range watches {
			s.await("a watch to end", func() bool { return len(watch) > 0 })
			if event := <-watch; event.Type == zk.EventNodeDeleted {
				heard++
			}
		}
		s.t.Logf("%d of %d heard", heard, owners)
		s.want(heard > 0, "no owner heard NodeDeleted")
	})
}

package zkmem_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

func TestRestartKeepsTreeAndSessions(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c, gone := r.client(), r.client()
		makeNode(t, c, "/kept", "", zk.FlagEphemeral)
		makeNode(t, gone, "/orphan", "", zk.FlagEphemeral)
		session, orphan := c.SessionID(), watchNode(t, c, "/orphan")
		r.Stop()
		gone.Close()
		pause(time.Minute)
		wantError(t, creating(c, "/a")(), zk.ErrNoServer)
		wantEqual(t, "the leader", r.Leader(), -1)

		noError(t, r.Restart())
		pause(sessionTimeout)
		wantEqual(t, "the session", c.SessionID(), session)
		wantEvent(t, orphan, 0) // Its timer started afresh.
		pause(defaultTick)
		wantEvent(t, orphan, zk.EventNodeDeleted)
		wantEqual(t, "the owner", r.Owner("/kept"), session)
	})
}

func TestFakeIsBackAtOnceAfterARestart(t *testing.T) {
	oneDoor(t, false, func(t *testing.T, r *rig) {
		c := r.client()
		r.Stop()
		noError(t, r.Restart())
		wantEqual(t, "the state", c.State(), zk.StateHasSession)
	})
}

func TestRestartEmptyLeadsToANewSession(t *testing.T) {
	test := func(t *testing.T, r *rig) {
		c := r.client()
		makeNode(t, c, "/a", "", 0)
		for range 5 {
			setData(t, c, "/a", "x")
		}
		old, lease, watch, states := c.SessionID(), takeLease(t, c), watchNode(t, c, "/a"), followStates(t, c)
		noError(t, r.RestartEmpty())
		pause(time.Second - time.Nanosecond)
		if seen := states(); slices.Contains(seen, zk.StateHasSession) || slices.Contains(seen, zk.StateExpired) {
			t.Fatalf("the server answered a handshake from the future: %v", seen)
		}
		pause(time.Nanosecond)
		wantError(t, context.Cause(lease), zk.ErrSessionExpired)
		wantEvent(t, watch, zk.EventNotWatching)
		makeNode(t, c, "/b", "", 0)
		r.wantTree("/b\n")
		if sessions := r.Sessions(); len(sessions) != 1 || sessions[0].ID == old {
			t.Errorf("the sessions: %v", sessions)
		}
	}
	t.Run("one", func(t *testing.T) { bothDoors(t, test) })
	t.Run("three", func(t *testing.T) { bothDoors(t, test, zkmem.Ensemble(3)) })
}

// Members that lag, or have no quorum, hang up as one that has lost its data does.
func TestOtherHangUpsKeepTheSession(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.clientOn(0)
		session := c.SessionID()
		r.Member(1).Stop()
		r.Member(2).Stop()
		pause(time.Hour)
		noError(t, errors.Join(r.Member(1).Restart(), r.Member(2).Restart()))
		pause(2 * time.Second)
		wantEqual(t, "after an hour with no quorum", []any{c.SessionID(), c.State()}, []any{session, zk.StateHasSession})

		r.Disconnect(session)
		own, _ := r.session(session)
		if own.Member == r.Leader() { // Its stopping is to cause no election.
			r.Disconnect(session)
			own, _ = r.session(session)
		}
		r.Member((own.Member + 1) % 3).Lag()
		r.Member((own.Member + 2) % 3).Lag()
		makeNode(t, c, "/a", "seen", 0)
		r.Member(own.Member).Stop()
		pause(5 * time.Second)
		wantData(t, c, "/a", "seen")
		wantEqual(t, "the session", c.SessionID(), session)
	}, zkmem.Ensemble(3))
}

func TestLaggingMember(t *testing.T) {
	for name, catchUp := range map[string]func(*rig, zkclient.Client){
		"CatchUp":      func(r *rig, _ zkclient.Client) { r.Member(1).CatchUp() },
		"Sync":         func(_ *rig, c zkclient.Client) { _, _ = c.Sync("/") },
		"own write":    func(r *rig, c zkclient.Client) { makeNode(r.t, c, "/b", "", 0) },
		"failed write": func(r *rig, c zkclient.Client) { wantError(r.t, c.Delete("/b", -1), zk.ErrNoNode) },
	} {
		t.Run(name, func(t *testing.T) {
			bothDoors(t, func(t *testing.T, r *rig) {
				writer, reader := r.clientOn(0), r.clientOn(1)
				makeNode(t, writer, "/a", "old", 0)
				watch := watchNode(t, reader, "/a")
				r.Member(1).Lag()
				setData(t, writer, "/a", "new")
				pause(time.Minute)
				wantData(t, reader, "/a", "old")
				wantEvent(t, watch, 0)

				catchUp(r, reader)
				wantEvent(t, watch, zk.EventNodeDataChanged)
				wantData(t, reader, "/a", "new")
			}, zkmem.Ensemble(3))
		})
	}
}

func TestClientNeverGoesBackInTime(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.clientOn(0)
		r.Member(1).Lag()
		makeNode(t, c, "/a", "seen", 0)
		r.Disconnect(c.SessionID())
		session, _ := r.session(c.SessionID())
		wantEqual(t, "the member", session.Member, 2)
		wantData(t, c, "/a", "seen")
	}, zkmem.Ensemble(3))
}

func TestFailover(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.clientOn(2)
		makeNode(t, c, "/a", "", zk.FlagEphemeral)
		states := followStates(t, c)
		wantEpoch := func(epoch int64) {
			t.Helper()
			wantEqual(t, "the epoch", setData(t, c, "/a", "").Mzxid>>32, epoch)
		}
		r.Member(1).Stop()
		wantEqual(t, "states after another follower stopped", states(), nil)
		noError(t, r.Member(1).Restart())
		wantEpoch(1)

		r.Partition(c.SessionID())
		unacknowledged := inBackground(creating(c, "/lost"))
		r.Member(r.Leader()).Stop()
		r.Heal(c.SessionID())
		wantError(t, <-unacknowledged, zk.ErrConnectionClosed)
		wantEqual(t, "the leader", r.Leader(), 1)
		wantEpoch(2)

		r.Elect()
		pause(time.Second)
		wantEqual(t, "the leader", r.Leader(), 2)
		wantEpoch(3)
		if found, _, err := c.Exists("/lost"); found || err != nil {
			t.Fatalf("the unacknowledged write: %v, %v", found, err)
		}
	}, zkmem.Ensemble(3))
}

func TestElectionRestartsSessionTimers(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		session := r.client().SessionID()
		r.Partition(session)
		pause(sessionTimeout)
		r.Elect()
		pause(sessionTimeout)
		wantEqual(t, "alive", r.alive(session), true)
		pause(defaultTick)
		wantEqual(t, "alive", r.alive(session), false)
	}, zkmem.Ensemble(3))
}

func TestNoServiceWithoutAQuorum(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.clientOn(0)
		session, lease := c.SessionID(), takeLease(t, c)
		r.Member(3).Stop()
		r.Member(4).Stop()
		makeNode(t, c, "/a", "x", zk.FlagEphemeral)
		r.Member(2).Stop()
		pause(time.Minute)
		_, _, err := c.Get("/a")
		wantError(t, err, zk.ErrNoServer)
		wantError(t, context.Cause(lease), zkclient.ErrLeaseLapsed)

		noError(t, r.Member(4).Restart())
		pause(time.Second)
		wantData(t, c, "/a", "x")
		wantEqual(t, "the session", c.SessionID(), session)
	}, zkmem.Ensemble(5))
}

func TestReadOnlyMode(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zkmem.Start(t, zkmem.Ensemble(3), zkmem.ReadOnlyMode())
		makeNode(t, srv.Connect(), "/a", "", 0)
		srv.Member(1).Stop()
		srv.Member(2).Stop()

		ordinary := dialRaw(t, srv)
		ordinary.send(helloFrame(false))
		ordinary.wantHangUp()

		c := dialRaw(t, srv)
		c.send(helloFrame(true))
		granted := c.frame()
		wantEqual(t, "the readOnly byte", granted[len(granted)-1], 1)
		c.send(getFrame("/a"), setFrame("/a", "x"))
		wantEqual(t, "the answers to a read and a write", []int32{c.code(), c.code()}, []int32{0, -119})

		noError(t, srv.Member(1).Restart())
		c.wantHangUp()
	})
}

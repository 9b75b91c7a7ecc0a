package zkmem_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem"
)

func TestAPartitionOneWay(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		r.PartitionReplies(c.SessionID())
		call := inBackground(creating(c, "/landed"))
		pause(time.Second)
		wantBlocked(t, call)
		r.wantTree("/landed\n")
		r.Heal(c.SessionID())
		noError(t, <-call)

		watch := watchNode(t, c, "/other")
		r.PartitionRequests(c.SessionID())
		call = inBackground(creating(c, "/held"))
		makeNode(t, r.client(), "/other", "", 0)
		wantEvent(t, watch, zk.EventNodeCreated)
		wantBlocked(t, call)
		r.Heal(c.SessionID())
		noError(t, <-call)
	})
}

func TestTheFakeLeavesAFollowerInTrouble(t *testing.T) {
	for _, trouble := range []func(zkmem.Member){zkmem.Member.Isolate, zkmem.Member.Freeze} {
		synctest.Test(t, func(t *testing.T) {
			srv := zkmem.Start(t, zkmem.Ensemble(3))
			c := srv.Connect(zkmem.OnMember(1))
			session := c.SessionID()
			trouble(srv.Member(1))
			pause(time.Minute)
			wantEqual(t, "the session", c.SessionID(), session)
			noError(t, creating(c, "/a")())
		})
	}
}

func TestADeposedLeaderKeepsAnIdleFakeButRenewsNoLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zkmem.Start(t, zkmem.Ensemble(3))
		idle, holder := srv.Connect(zkmem.OnMember(0)), srv.Connect(zkmem.OnMember(0))
		lease, release := holder.Lease(holder.SessionID())
		defer release(nil)
		idleStates, holderStates := followStates(t, idle), followStates(t, holder)
		srv.Depose()
		pause(10 * time.Second)
		wantEqual(t, "the idle client's states", idleStates(), nil)
		wantEqual(t, "the holder's", holderStates(), resumed)
		noError(t, lease.Err())
	})
}

func TestAnElectionTakesItsTime(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		c := r.client()
		r.Elect()
		pause(3*time.Second - time.Nanosecond)
		wantEqual(t, "the leader meanwhile", r.Leader(), -1)
		pause(time.Nanosecond)
		wantEqual(t, "the leader", r.Leader(), 1)
		pause(2 * time.Second)
		noError(t, creating(c, "/a")())
	}, zkmem.Ensemble(3), zkmem.ElectionTime(3*time.Second))
}

func TestADeposedLeaderRefusesAClientOfTheNewEpoch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zkmem.Start(t, zkmem.Ensemble(3))
		srv.Depose()
		c := srv.Connect(zkmem.OnMember(2))
		wantError(t, c.Delete("/missing", -1), zk.ErrNoNode)
		srv.Disconnect(c.SessionID())
		wantEqual(t, "its member", srv.Sessions()[0].Member, 1)
	})
}

func TestAnIsolatedLeaderCommitsWhatItProposedOnceHealed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zkmem.Start(t, zkmem.Ensemble(3))
		c := srv.Connect(zkmem.OnMember(0), zkmem.SessionTimeout(4*time.Second))
		session, began := c.SessionID(), time.Now()
		srv.Member(0).Isolate()
		wantError(t, creating(c, "/late")(), zk.ErrConnectionClosed)
		pause(8*time.Second - time.Since(began))
		srv.Member(0).Heal()
		wantEqual(t, "the tree", srv.Tree(), "/late\n")
		pause(time.Minute)
		wantEqual(t, "the session", c.SessionID(), session)
	})
}

func TestARestartEndsAFreeze(t *testing.T) {
	bothDoors(t, func(t *testing.T, r *rig) {
		r.Member(0).Freeze()
		noError(t, r.Restart())
		noError(t, creating(r.client(), "/a")())
	})
}

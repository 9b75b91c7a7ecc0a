package recipes_test

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem"
)

// Names as Curator's LeaderLatch and read-write lock, and ZooKeeper's own recipe, make them.
var rivalNames = []string{"_c_3f2b8c1e-7d4a-4e9b-a1c5-0b6d2e8f9a47-latch-", "_c_3f2b8c1e-7d4a-4e9b-a1c5-0b6d2e8f9a47-__WRIT__", "n_"}

func wantForeign(t *testing.T, err error, node string) {
	t.Helper()
	wantErr(t, err, recipes.ErrForeignNode)
	wantEqual(t, "the error names "+node, strings.Contains(err.Error(), node), true)
}

func TestALockRefusesAPathWithAContenderOfAnotherKind(t *testing.T) {
	eachLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		c := srv.Connect()
		wantErr(t, recipes.CreatePath(t.Context(), c, "/lock"), nil)
		for _, name := range rivalNames {
			rival := got(c.Create("/lock/"+name, nil, zk.FlagEphemeralSequential, anyone)).must(t)
			wantForeign(t, got(kind.make(c, "/lock").Lock(t.Context())).err, rival)
			wantErr(t, c.Delete(rival, -1), nil)
			wantNoEphemerals(t, srv)
		}
		for _, other := range lockKinds {
			if other.fair != kind.fair {
				hold := other.hold(t, c)
				wantErr(t, got(kind.make(c, "/lock").Lock(t.Context())).err, recipes.ErrForeignNode)
				unlock(t, hold)
			}
		}
		got(recipes.NewGroup(c, "/lock").Join(t.Context(), "a", nil)).must(t) // A member is no rival.
		got(c.Create("/lock/worker-1712345678", nil, zk.FlagEphemeral, anyone)).must(t)
		unlock(t, kind.hold(t, c))
	})
}

func TestAnElectionYieldsToALatchThatComesLater(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c, election := srv.Connect(), lockKinds[len(lockKinds)-1]
		leader, waiter := election.hold(t, srv.Connect()), election.wait(t, srv.Connect())
		rival := got(c.Create("/lock/"+rivalNames[0], nil, zk.FlagEphemeralSequential, anyone)).must(t)
		synctest.Wait()
		wantForeign(t, context.Cause(leader.Context()), rival)
		wantForeign(t, got(recipes.NewElection(c, "/lock").Leader(t.Context())).err, rival)
		wantErr(t, leader.Unlock(t.Context()), recipes.ErrLost)
		wantForeign(t, (<-waiter).err, rival)
	})
}

func TestAnElectionOutlastsASimpleLockThatIsRefused(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c, election := srv.Connect(), lockKinds[len(lockKinds)-1]
		leader, waiter := election.hold(t, srv.Connect()), election.wait(t, srv.Connect())
		next := puller(t, recipes.NewElection(srv.Connect(), "/lock").Observe(t.Context()))
		next()
		looking := srv.Hold(zkmem.Fault{Op: zkmem.OpChildren, Session: c.SessionID()})
		intruder := waiting(t.Context(), t, recipes.NewSimpleLock(c, "/lock").Lock)
		unlock(t, leader)
		successor := (<-waiter).must(t)
		wantEqual(t, "leader", next().Fence, successor.Fence())
		looking.Release()
		wantErr(t, (<-intruder).err, recipes.ErrForeignNode)
		unlock(t, successor)
	})
}

func TestANodeThatMayNotBeReadIsARivalOnlyIfItIsSequential(t *testing.T) {
	eachLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		c := srv.Connect()
		wantErr(t, recipes.CreatePath(t.Context(), c, "/lock"), nil)
		got(c.Create("/lock/backup-1712345678", nil, 0, onlyAnn)).must(t)
		unlock(t, kind.hold(t, c))
		rival := got(c.Create("/lock/"+rivalNames[0], nil, zk.FlagEphemeralSequential, onlyAnn)).must(t)
		wantForeign(t, got(kind.make(c, "/lock").Lock(t.Context())).err, rival)
	})
}

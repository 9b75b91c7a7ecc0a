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

func TestALockRefusesAPathWithASemaphoreOfAnotherLibrary(t *testing.T) {
	eachLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		c := srv.Connect()
		wantErr(t, recipes.CreatePath(t.Context(), c, "/lock/leases"), nil)
		const kazoos = "/lock/3f2b8c1e7d4a4e9ba1c50b6123456789"
		got(c.Create(kazoos, nil, zk.FlagEphemeral, anyone)).must(t)
		unlock(t, kind.hold(t, c)) // Neither is in use.

		curators := got(c.Create("/lock/leases/"+curatorLease, nil, zk.FlagEphemeralSequential, anyone)).must(t)
		wantForeign(t, got(kind.make(c, "/lock").Lock(t.Context())).err, curators)
		wantErr(t, c.Delete(curators, -1), nil)

		got(c.Set("/lock", []byte("3"), -1)).must(t)
		wantForeign(t, got(kind.make(c, "/lock").Lock(t.Context())).err, kazoos)
	})
}

const curatorLease = "_c_3f2b8c1e-7d4a-4e9b-a1c5-0b6d2e8f9a47-lease-"

func TestAnElectionYieldsToKazoosAndToASemaphore(t *testing.T) {
	for _, name := range []string{"3f2b8c1e7d4a4e9ba1c50b6d2e8f9a47__lock__", "leases/" + curatorLease} {
		inMemory(t, func(t *testing.T, srv *zkmem.Server) {
			c, election := srv.Connect(), lockKinds[len(lockKinds)-1]
			leader := election.hold(t, srv.Connect())
			wantErr(t, recipes.CreatePath(t.Context(), c, "/lock/leases"), nil)
			synctest.Wait()
			rival := got(c.Create("/lock/"+name, nil, zk.FlagEphemeralSequential, anyone)).must(t)
			synctest.Wait()
			wantForeign(t, context.Cause(leader.Context()), rival)
			wantForeign(t, got(election.make(c, "/lock").Lock(t.Context())).err, rival)
		})
	}
}

func TestNobodysLimitIsExceeded(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		permits := func(n int) *recipes.Semaphore { return recipes.NewSemaphore(srv.Connect(), "/lock", n) }
		rw := recipes.NewRWMutex(srv.Connect(), "/lock")
		for _, first := range []func(context.Context) (*recipes.Hold, error){rw.Lock, rw.RLock, permits(1).Acquire} {
			hold := got(first(t.Context())).must(t)
			wantErr(t, got(permits(3).TryAcquire(t.Context())).err, recipes.ErrLocked)
			two, three := waiting(t.Context(), t, permits(2).Acquire), waiting(t.Context(), t, permits(3).Acquire)
			last := waiting(t.Context(), t, permits(3).Acquire)
			unlock(t, hold)
			holds := []*recipes.Hold{(<-two).must(t), (<-three).must(t)}
			wantBlocked(t, last)
			for i, contender := range got(permits(3).Contenders(t.Context())).must(t) {
				wantEqual(t, "it is said to hold", contender.Holds, i < 2)
			}
			unlock(t, holds[1])
			unlock(t, (<-last).must(t))
			unlock(t, holds[0])
		}
	})
}

package recipes_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem"
)

func within(t *testing.T, d time.Duration) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), d)
	t.Cleanup(cancel)
	return ctx
}

func TestAnEntrantWhoWasCountedDoesNotJoinTheNextRound(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		a, barrier := srv.Connect(), recipes.NewDoubleBarrier(srv.Connect(), "/d", 2)
		first := waiting(t.Context(), t, recipes.NewDoubleBarrier(a, "/d", 2).Enter)
		session := a.SessionID()
		srv.Partition(session)
		wantErr(t, got(barrier.Enter(t.Context())).must(t).Leave(t.Context()), nil)

		srv.Heal(session)
		wantErr(t, (<-first).err, recipes.ErrLost)
		// A third node, however brief, could be counted into the next round.
		_, stat, _ := a.Exists("/d")
		wantEqual(t, "nodes made and deleted", stat.Cversion, 4)
	})
}

func TestLeaveWaitsOnItsOwnContextAndCanGoOn(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		other := waiting(t.Context(), t, recipes.NewDoubleBarrier(srv.Connect(), "/d", 2).Enter)
		round := got(recipes.NewDoubleBarrier(srv.Connect(), "/d", 2).Enter(t.Context())).must(t)
		ctx, cancel := context.WithTimeout(round.Context(), time.Minute)
		defer cancel()
		wantErr(t, round.Leave(ctx), context.DeadlineExceeded)

		again := waiting(t.Context(), t, valueless(round.Leave))
		wantErr(t, (<-other).must(t).Leave(t.Context()), nil)
		(<-again).must(t)
		wantErr(t, round.Leave(t.Context()), recipes.ErrReleased)
	})
}

func TestAValueOutlivesTheLockThatMadeItsNode(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c := srv.Connect()
		hold := got(recipes.NewMutex(c, "/count/lock").Lock(t.Context())).must(t)
		counter := recipes.NewCounter(c, "/count")
		got(counter.Add(t.Context(), 5)).must(t)
		unlock(t, hold)
		time.Sleep(time.Hour)
		wantEqual(t, "count", got(counter.Get(t.Context())).must(t), 5)
	})
}

func TestAValueOutlivesAContainerThatHadNoChild(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c := srv.Connect()
		got(c.CreateContainer("/count", nil, zk.FlagContainer, anyone)).must(t)
		got(recipes.NewCounter(c, "/count").Add(t.Context(), 5)).must(t)
		time.Sleep(time.Hour)
		wantEqual(t, "count", got(recipes.NewCounter(c, "/count").Get(t.Context())).must(t), 5)
	})
}

func TestUnlockCanBeRepeatedAfterARefusal(t *testing.T) {
	eachLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		hold := kind.hold(t, srv.Connect())
		srv.Inject(zkmem.Fault{Op: zkmem.OpDelete, Effect: zkmem.ReturnError, Err: zk.ErrNoAuth})
		wantErr(t, hold.Unlock(t.Context()), zk.ErrNoAuth)
		unlock(t, hold)
		wantNoEphemerals(t, srv)
	})
}

func TestUnlockKeepsADeadlineThatCameFromTheHold(t *testing.T) {
	eachLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		hold := kind.hold(t, srv.Connect())
		srv.Partition(zkmem.AllSessions)
		ctx, cancel := context.WithTimeout(hold.Context(), time.Second)
		defer cancel()
		wantErr(t, hold.Unlock(ctx), context.DeadlineExceeded)
	})
}

func TestAFencedWriteStopsWaitingWhenTheHoldLapses(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		hold, write := mutex.hold(t, srv.Connect()), &zk.SetDataRequest{Path: "/", Version: -1}
		srv.Stop()
		wantErr(t, got(hold.Multi(within(t, time.Second), write)).err, context.DeadlineExceeded)
		wantErr(t, got(hold.Multi(within(t, time.Hour), write)).err, recipes.ErrLost)
	})
}

func TestSimpleLockLeavesOthersNodesAlone(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c := srv.Connect()
		wantErr(t, recipes.CreatePath(t.Context(), c, "/auth/token-signing-key"), nil)
		unlock(t, got(recipes.NewSimpleLock(c, "/auth").Lock(t.Context())).must(t))
		wantEqual(t, "tree", srv.Tree(), "/auth\n/auth/token-signing-key\n")
	})
}

func TestAHolderWithoutItsTokenNeverDeletesTheNextHolder(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		a, b := srv.Connect(), srv.Connect()
		hold := got(recipes.NewSimpleLock(a, "/l").Lock(t.Context())).must(t)
		id, _, _ := b.Get("/l/holder")
		wantErr(t, b.Delete("/l/token-"+string(id), -1), nil)
		guard := srv.Hold(zkmem.Fault{Op: zkmem.OpCreate, Session: a.SessionID()})
		unlocking := waiting(t.Context(), t, valueless(hold.Unlock))
		<-guard.Reached()
		srv.Partition(a.SessionID())
		next := got(recipes.NewSimpleLock(b, "/l").Lock(t.Context())).must(t)
		srv.Heal(zkmem.AllSessions)
		<-unlocking
		synctest.Wait()
		unlock(t, next)
		wantNoEphemerals(t, srv)
	})
}

func TestAQueueThatIsMadeAgainIsListedAgain(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c := srv.Connect()
		q := recipes.NewThresholdQueue(c, "/q", 3)
		put(t, q, "old 0", "old 1", "old 2")
		consume(t, q, "old 0")
		wantErr(t, recipes.DeleteTree(t.Context(), c, "/q"), nil)
		put(t, q, "new 0", "new 1")
		wantErr(t, got(q.Take(within(t, time.Minute))).err, context.DeadlineExceeded)
		put(t, q, "new 2")
		consume(t, q, "new 0", "new 1", "new 2")
	})
}

func TestAStrayNodeIsNoItem(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c := srv.Connect()
		q := recipes.NewQueue(c, "/q")
		wantErr(t, recipes.CreatePath(t.Context(), c, "/q/items/item-500"), nil)
		wantErr(t, got(q.Take(within(t, time.Minute))).err, context.DeadlineExceeded)
		put(t, q, "real")
		consume(t, q, "real")
	})
}

func TestDeleteTreeGivesUpOnANodeThatKeepsFilling(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c := srv.Connect()
		wantErr(t, recipes.CreatePath(t.Context(), c, "/busy"), nil)
		for range 11 {
			srv.Inject(zkmem.Fault{Op: zkmem.OpDelete, Effect: zkmem.ReturnError, Err: zk.ErrNotEmpty})
		}
		wantErr(t, recipes.DeleteTree(t.Context(), c, "/busy"), zk.ErrNotEmpty)
	})
}

package recipes_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zktest"
)

func TestBarrier(t *testing.T) {
	everywhere(t, func(t *testing.T, env *zktest.Env) {
		b, other := recipes.NewBarrier(env.Client(), env.Path("b")), recipes.NewBarrier(env.Client(), env.Path("b"))
		wantErr(t, b.Wait(t.Context()), nil)
		wantErr(t, b.Raise(t.Context()), nil)
		waiter := start(t.Context(), valueless(other.Wait))
		wantErr(t, b.Raise(t.Context()), nil)
		wantEqual(t, "passed", len(waiter), 0)
		wantErr(t, b.Lower(t.Context()), nil)
		(<-waiter).must(t)
	})
}

func TestBarrierWaiterPassesThoughItIsRaisedAgain(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c, b := srv.Connect(), recipes.NewBarrier(srv.Connect(), "/b")
		wantErr(t, b.Raise(t.Context()), nil)
		waiter := waiting(t.Context(), t, valueless(recipes.NewBarrier(c, "/b").Wait))
		outlast(srv, c, func() {})
		wantBlocked(t, waiter)
		outlast(srv, c, func() {
			wantErr(t, b.Lower(t.Context()), nil)
			wantErr(t, b.Raise(t.Context()), nil)
		})
		(<-waiter).must(t)
	})
}

func TestDoubleBarrierKeepsRoundsApart(t *testing.T) {
	everywhere(t, func(t *testing.T, env *zktest.Env) {
		const size, rounds = 4, 3
		var arrived, finished atomic.Int32
		var wg sync.WaitGroup
		for range size {
			b := recipes.NewDoubleBarrier(env.Client(), env.Path("b"), size)
			wg.Go(func() {
				for i := range int32(rounds) {
					arrived.Add(1)
					round, err := b.Enter(t.Context())
					if err != nil || arrived.Load() != (i+1)*size {
						t.Errorf("entered round %d after %d arrivals: %v", i, arrived.Load(), err)
						return
					}
					finished.Add(1)
					if err := round.Leave(t.Context()); err != nil || finished.Load() != (i+1)*size {
						t.Errorf("left round %d after %d had finished: %v", i, finished.Load(), err)
					}
				}
			})
		}
		wg.Wait()
	})
}

func TestDoubleBarrierAfterAnExpiry(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		a := srv.Connect()
		first := waiting(t.Context(), t, recipes.NewDoubleBarrier(a, "/b", 2).Enter)
		outlast(srv, a, func() {})
		wantBlocked(t, first) // It has joined again.

		srv.Partition(a.SessionID())
		round := got(recipes.NewDoubleBarrier(srv.Connect(), "/b", 2).Enter(t.Context())).must(t)
		wantErr(t, round.Leave(t.Context()), nil)
		wantErr(t, context.Cause(round.Context()), recipes.ErrReleased)
		srv.Heal(zkmem.AllSessions)
		wantErr(t, (<-first).err, recipes.ErrLost)
		wantNoEphemerals(t, srv)
	})
}

func TestDoubleBarrierMemberLosesItsNodeJustAsItIsLetIn(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		a, b := srv.Connect(), srv.Connect()
		first := waiting(t.Context(), t, recipes.NewDoubleBarrier(a, "/b", 2).Enter)
		reading := srv.Hold(zkmem.Fault{Op: zkmem.OpGet, Session: a.SessionID()})
		got(recipes.NewDoubleBarrier(b, "/b", 2).Enter(t.Context())).must(t)
		<-reading.Reached()
		wantErr(t, b.Delete(ephemerals(t, b, "/b")[0], -1), nil)
		reading.Release()
		wantErr(t, (<-first).err, recipes.ErrLost)
	})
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

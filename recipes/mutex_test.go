package recipes_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zktest"
)

var mutex = lockKinds[0]

func TestFirstComeFirstServedWithoutAHerd(t *testing.T) {
	eachFairLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		admin := srv.Connect()
		hold := kind.hold(t, srv.Connect())
		var waiters []<-chan outcome[*recipes.Hold]
		for range 20 {
			waiters = append(waiters, kind.wait(t, srv.Connect()))
		}
		for _, waiter := range waiters {
			node := got(recipes.NewMutex(admin, "/lock").Contenders(t.Context())).must(t)[0]
			woken := map[int64]bool{}
			for _, w := range append(srv.Watches(node.Node), srv.Watches("/lock")...) {
				woken[w.Session] = true
			}
			delete(woken, node.Session)
			if len(woken) > 2 {
				t.Fatalf("a release would wake %d waiters", len(woken))
			}
			wantBlocked(t, waiter)
			unlock(t, hold)
			hold = (<-waiter).must(t)
			synctest.Wait()
		}
	})
}

func TestHandOffNeedsNoCallByTheNextHolder(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		hold := mutex.hold(t, srv.Connect())
		var clients []*zkmem.Client
		var waiters []<-chan outcome[*recipes.Hold]
		for range 5 {
			c := srv.Connect()
			clients, waiters = append(clients, c), append(waiters, mutex.wait(t, c))
		}
		for i, waiter := range waiters {
			before := len(srv.Calls())
			unlock(t, hold)
			hold = (<-waiter).must(t)
			synctest.Wait()
			for _, call := range srv.Calls()[before:] {
				if call.Session == clients[i].SessionID() {
					t.Errorf("waiter %d made the call %v", i, call)
				}
			}
		}
	})
}

func TestReadersAndWritersHoldInGroups(t *testing.T) {
	for _, groups := range []string{
		"r1 r2 · w3 · r4 r5 · w6 · w7 · r8 r9 · w10",
		"w1 · r2 · w3 · r4 r5 · w6 · w7 · r8 r9 · w10",
		"r1 r2 r3 r4 r5",
		"w1 · w2 · w3 · w4 · w5",
		"r0 r1 · w2 · r3 r4 · w5 · r6 r7 r8 · w9",
	} {
		t.Run(groups, func(t *testing.T) {
			everywhere(t, func(t *testing.T, env *zktest.Env) { holdInGroups(t, env, groups) })
		})
	}
}

func holdInGroups(t *testing.T, env *zktest.Env, groups string) {
	admin := env.Client()
	pending := map[string]<-chan outcome[*recipes.Hold]{}
	for name := range strings.FieldsSeq(strings.ReplaceAll(groups, "·", "")) {
		m := recipes.NewRWMutex(env.Client(), env.Path("lock"), recipes.WithData([]byte(name)))
		if name[0] == 'r' {
			pending[name] = start(t.Context(), m.RLock)
		} else {
			pending[name] = start(t.Context(), m.Lock)
		}
		awaitChildren(t, admin, env.Path("lock"), len(pending))
	}
	for group := range strings.SplitSeq(groups, " · ") {
		var holds []*recipes.Hold
		for name := range strings.FieldsSeq(group) {
			holds = append(holds, (<-pending[name]).must(t))
			delete(pending, name)
		}
		wantEqual(t, "holders", holders(t, recipes.NewRWMutex(admin, env.Path("lock")).Contenders), group)
		for _, hold := range holds {
			for name, done := range pending {
				wantEqual(t, name+" holds too early", len(done) > 0, false)
			}
			unlock(t, hold)
		}
	}
}

// holders joins the data of the contenders that hold.
func holders(t *testing.T, contenders func(context.Context) ([]recipes.Contender, error)) string {
	t.Helper()
	var names []string
	for _, c := range got(contenders(t.Context())).must(t) {
		if c.Holds {
			names = append(names, string(c.Data))
		}
	}
	return strings.Join(names, " ")
}

func TestSemaphoreAdmitsWhenAnyHolderLeaves(t *testing.T) {
	everywhere(t, func(t *testing.T, env *zktest.Env) {
		admin := env.Client()
		var pending []<-chan outcome[*recipes.Hold]
		for i := range 6 {
			s := recipes.NewSemaphore(env.Client(), env.Path("pool"), 3, recipes.WithData(fmt.Append(nil, i)))
			pending = append(pending, start(t.Context(), s.Acquire))
			awaitChildren(t, admin, env.Path("pool"), i+1)
		}
		s := recipes.NewSemaphore(admin, env.Path("pool"), 3)
		wantEqual(t, "holders", holders(t, s.Contenders), "0 1 2")
		wantErr(t, got(s.TryAcquire(t.Context())).err, recipes.ErrLocked)
		second, third := (<-pending[1]).must(t), (<-pending[2]).must(t)
		wantEqual(t, "a fourth holds", len(pending[3]), 0)
		unlock(t, second)
		unlock(t, third)
		(<-pending[3]).must(t)
		fifth := (<-pending[4]).must(t)
		wantEqual(t, "holders", holders(t, s.Contenders), "0 3 4")
		wantEqual(t, "a fourth holds", len(pending[5]), 0)
		unlock(t, fifth)
		unlock(t, (<-pending[5]).must(t))
		unlock(t, got(s.TryAcquire(t.Context())).must(t))
	})
}

func TestSimpleLockShowsItsHolder(t *testing.T) {
	everywhere(t, func(t *testing.T, env *zktest.Env) {
		c := env.Client()
		s := recipes.NewSimpleLock(c, env.Path("lock"), recipes.WithData([]byte("host-1")))
		wantEqual(t, "holder", got(s.Holder(t.Context())).must(t), nil)
		hold := got(s.Lock(t.Context())).must(t)
		holder := got(s.Holder(t.Context())).must(t)
		wantEqual(t, "data", string(holder.Data), "host-1")
		wantEqual(t, "session", holder.Session, c.SessionID())
		wantEqual(t, "fence", holder.Fence, hold.Fence())
	})
}

func TestSimpleLockIsFreedThoughItsTokenWasDeleted(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		simple, admin := lockKinds[1], srv.Connect()
		hold, waiter := simple.hold(t, srv.Connect()), simple.wait(t, srv.Connect())
		wantErr(t, admin.Delete(ephemerals(t, admin, "/lock")[1], -1), nil)
		wantErr(t, hold.Unlock(t.Context()), recipes.ErrLost)
		wantInOrder(t, waiter)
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

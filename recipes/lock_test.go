package recipes_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
	"github.com/zksim/zksim/zkmem/zktest"
)

// addOne is a read and a write that lose updates unless something guards them.
func addOne(c zkclient.Conn, node string) error {
	if _, err := c.Sync(node); err != nil {
		return err
	}
	tally, _, err := c.Get(node)
	if err == nil {
		_, err = c.Set(node, append(tally, '|'), -1)
	}
	return err
}

func tally(t *testing.T, c zkclient.Client, node string) int {
	t.Helper()
	return len(got(recipes.NewValue(c, node).Get(t.Context())).must(t).Data)
}

func TestTenCountToTen(t *testing.T) {
	eachLockEverywhere(t, func(t *testing.T, env *zktest.Env, kind lockKind) {
		admin := env.Client()
		wantErr(t, recipes.CreatePath(t.Context(), admin, env.Path("count")), nil)
		shared := kind.make(admin, env.Path("a", "b", "lock"))
		var fence atomic.Int64
		var wg sync.WaitGroup
		for i := range 10 {
			c, l := admin, shared // Half are goroutines with one lock value between them.
			if i%2 == 0 {
				c = env.Client()
				l = kind.make(c, env.Path("a", "b", "lock"))
			}
			wg.Go(func() {
				hold, err := l.Lock(t.Context())
				if err != nil {
					t.Error(err)
					return
				}
				if last := fence.Swap(hold.Fence()); last >= hold.Fence() {
					t.Errorf("fence %d came after %d", hold.Fence(), last)
				}
				if err := errors.Join(addOne(c, env.Path("count")), hold.Unlock(t.Context())); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		wantEqual(t, "count", tally(t, admin, env.Path("count")), 10)
		wantEqual(t, "nodes left", len(ephemerals(t, admin, env.Root())), 0)
	})
}

func TestTryLockAndUnlock(t *testing.T) {
	eachLockEverywhere(t, func(t *testing.T, env *zktest.Env, kind lockKind) {
		a, b := kind.make(env.Client(), env.Path("lock")), kind.make(env.Client(), env.Path("lock"))
		ctx, cancel := context.WithCancel(t.Context())
		hold := got(a.Lock(ctx)).must(t)
		cancel()
		if b.TryLock != nil {
			wantErr(t, got(b.TryLock(t.Context())).err, recipes.ErrLocked)
		}
		wantErr(t, hold.Context().Err(), nil)
		unlock(t, hold)
		wantErr(t, context.Cause(hold.Context()), recipes.ErrReleased)
		wantErr(t, hold.Unlock(t.Context()), recipes.ErrReleased)
		if b.TryLock != nil {
			unlock(t, got(b.TryLock(t.Context())).must(t))
		}
		wantEqual(t, "nodes left", len(ephemerals(t, env.Client(), env.Root())), 0)
	})
}

func TestHoldEndsWhenItsNodeIsDeleted(t *testing.T) {
	eachLockEverywhere(t, func(t *testing.T, env *zktest.Env, kind lockKind) {
		admin := env.Client()
		hold := got(kind.make(env.Client(), env.Path("lock")).Lock(t.Context())).must(t)
		node := ephemerals(t, admin, env.Root())[0]
		wantErr(t, admin.Delete(node, -1), nil)
		<-hold.Context().Done()

		next := got(kind.make(admin, env.Path("lock")).Lock(t.Context())).must(t)
		err := hold.Unlock(t.Context())
		wantErr(t, err, recipes.ErrLost)
		wantErr(t, err, recipes.ErrNodeDeleted)
		unlock(t, next)
		wantEqual(t, "nodes left", len(ephemerals(t, admin, env.Root())), 0)
	})
}

func TestFencedWrite(t *testing.T) {
	eachLockEverywhere(t, func(t *testing.T, env *zktest.Env, kind lockKind) {
		a, b := env.Client(), env.Client()
		create := func(hold *recipes.Hold, name string) ([]zk.MultiResponse, error) {
			return hold.Multi(t.Context(), &zk.CreateRequest{Path: env.Path(name), Acl: anyone})
		}
		first := got(kind.make(a, env.Path("lock")).Lock(t.Context())).must(t)
		wantEqual(t, "result", got(create(first, "x")).must(t)[0].String, env.Path("x"))
		wantErr(t, got(create(first, "x")).err, zk.ErrNodeExists)
		wantErr(t, got(create(first, "no/parent")).err, zk.ErrNoNode)
		wantErr(t, first.Context().Err(), nil)

		env.Expire(a.SessionID())
		second := got(kind.make(b, env.Path("lock")).Lock(t.Context())).must(t)
		if _, err := create(first, "y"); !errors.Is(err, recipes.ErrOutcomeUnknown) {
			wantErr(t, err, recipes.ErrLost)
		}
		wantErr(t, got(create(second, "y")).err, nil)
		unlock(t, second)
		wantErr(t, got(create(second, "z")).err, recipes.ErrReleased)
	})
}

func TestFencedWriteInFlightWhenTheNodeIsDeleted(t *testing.T) {
	eachLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		a, b := srv.Connect(), srv.Connect()
		hold := kind.hold(t, a)
		gate := srv.Hold(zkmem.Fault{Op: zkmem.OpMulti, Session: a.SessionID()})
		write := waiting(t.Context(), t, func(ctx context.Context) ([]zk.MultiResponse, error) {
			return hold.Multi(ctx, &zk.CreateRequest{Path: "/late", Acl: anyone})
		})
		wantErr(t, b.Delete(ephemerals(t, b, "/lock")[0], -1), nil)
		next := kind.hold(t, b)
		gate.Release()
		wantErr(t, (<-write).err, recipes.ErrLost)
		wantEqual(t, "written", strings.Contains(srv.Tree(), "/late"), false)
		unlock(t, next)
	})
}

func TestHoldOutlastsAShortOutageAndAWriteToItsNode(t *testing.T) {
	eachLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		a, admin := srv.Connect(), srv.Connect()
		hold := kind.hold(t, a)
		srv.Disconnect(a.SessionID())
		time.Sleep(time.Hour)
		srv.Partition(a.SessionID())
		time.Sleep(3 * time.Second)
		srv.Heal(a.SessionID())
		node := ephemerals(t, admin, "/lock")[0]
		wantErr(t, got(admin.Set(node, nil, -1)).err, nil)
		time.Sleep(time.Hour)
		wantErr(t, hold.Context().Err(), nil)

		wantErr(t, admin.Delete(node, -1), nil)
		<-hold.Context().Done()
	})
}

func TestWaiterQueuesAgainWhenItsNodeGoes(t *testing.T) {
	eachFairLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		expired, deleted, admin := srv.Connect(), srv.Connect(), srv.Connect()
		hold := kind.hold(t, srv.Connect())
		second, third, first := kind.wait(t, expired), kind.wait(t, deleted), kind.wait(t, srv.Connect())
		srv.Expire(expired.SessionID())
		time.Sleep(time.Minute)
		for _, node := range ephemerals(t, admin, "/lock") {
			if srv.Owner(node) == deleted.SessionID() {
				wantErr(t, admin.Delete(node, -1), nil)
			}
		}
		wantBlocked(t, third)
		unlock(t, hold)
		wantInOrder(t, first, second, third)
	})
}

func TestWaiterWhoseLeaseLapsesKeepsItsPlace(t *testing.T) {
	eachFairLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		b := srv.Connect()
		hold := kind.hold(t, srv.Connect())
		first, second := kind.wait(t, b), kind.wait(t, srv.Connect())
		srv.Partition(b.SessionID())
		unlock(t, hold)
		time.Sleep(8 * time.Second)
		srv.Heal(b.SessionID())
		wantInOrder(t, first, second)
	})
}

func TestCancelDuringAPartition(t *testing.T) {
	eachLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		a, b := srv.Connect(), srv.Connect()
		hold := kind.hold(t, a)
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		waiter := waiting(ctx, t, kind.make(b, "/lock").Lock)
		srv.Partition(zkmem.AllSessions)
		began := time.Now()
		wantErr(t, hold.Unlock(ctx), context.DeadlineExceeded)
		wantErr(t, (<-waiter).err, context.DeadlineExceeded)
		wantEqual(t, "time taken", time.Since(began), time.Second)
		wantErr(t, context.Cause(hold.Context()), recipes.ErrReleased)
		srv.Heal(zkmem.AllSessions)
		wantNoEphemerals(t, srv)
	})
}

// Whichever call a Lock is cancelled in, the server is left as it was.
func TestCancelAtEveryCallLeavesNothing(t *testing.T) {
	eachLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		empty := srv.Tree()
		for calls := 0; ; calls++ {
			c := srv.Connect()
			for range calls {
				srv.Hold(zkmem.Fault{Session: c.SessionID()}).Release()
			}
			gate := srv.Hold(zkmem.Fault{Session: c.SessionID()})
			ctx, cancel := context.WithCancel(t.Context())
			done := start(ctx, kind.make(c, "/a/b/lock").Lock)
			synctest.Wait()
			cancel()
			result := <-done
			gate.Release()
			if result.err == nil {
				unlock(t, result.value)
			}
			time.Sleep(10 * time.Minute)
			wantEqual(t, "tree", srv.Tree(), empty)
			if result.err == nil {
				return
			}
		}
	})
}

func TestCloseEndsHoldsAndWaits(t *testing.T) {
	eachLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		a, b := srv.Connect(), srv.Connect()
		hold, waiter := kind.hold(t, a), kind.wait(t, b)
		began := time.Now()
		b.Close()
		wantErr(t, (<-waiter).err, zk.ErrClosing)
		a.Close()
		wantErr(t, context.Cause(hold.Context()), zk.ErrClosing)
		wantErr(t, hold.Unlock(t.Context()), recipes.ErrLost)
		wantEqual(t, "time taken", time.Since(began), 0)
	})
}

func TestHoldCanBeGivenUpWithItsOwnContext(t *testing.T) {
	eachLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		c := srv.Connect()
		hold := kind.hold(t, c)
		time.Sleep(time.Hour)
		wantErr(t, hold.Unlock(hold.Context()), nil)

		q := recipes.NewQueue(c, "/q")
		put(t, q, "1")
		item := take(t, q, "1")
		wantErr(t, item.Ack(item.Context()), nil)

		hold = kind.hold(t, c)
		srv.Partition(c.SessionID())
		wantErr(t, hold.Unlock(hold.Context()), context.Canceled)
	})
}

func TestLostUnlockIsNotReportedAsALostHold(t *testing.T) {
	eachLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		for _, effect := range []zkmem.Effect{zkmem.LoseRequest, zkmem.LoseReply} {
			hold, waiter := kind.hold(t, srv.Connect()), kind.wait(t, srv.Connect())
			srv.Inject(zkmem.Fault{Op: zkmem.OpDelete, Effect: effect})
			unlock(t, hold)
			wantInOrder(t, waiter)
		}
	})
}

func TestACLIsUsedAndARefusalReported(t *testing.T) {
	eachLockEverywhere(t, func(t *testing.T, env *zktest.Env, kind lockKind) {
		stranger := env.Client()
		wantErr(t, stranger.AddAuth("digest", []byte("stranger:secret")), nil)
		acl := recipes.WithACL(append(zk.DigestACL(zk.PermAll, "stranger", "secret"), zk.WorldACL(zk.PermRead|zk.PermDelete)...))
		hold := got(kind.make(stranger, env.Path("a", "lock"), acl).Lock(t.Context())).must(t)
		wantErr(t, got(kind.make(env.Client(), env.Path("a", "lock")).Lock(t.Context())).err, zk.ErrNoAuth)
		wantErr(t, got(kind.make(env.Client(), env.Path("a", "other")).Lock(t.Context())).err, zk.ErrNoAuth)
		unlock(t, hold)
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

package recipes_test

// Each test here is a fault that users of other ZooKeeper clients have met.

import (
	"context"
	"fmt"
	"math"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
	"github.com/zksim/zksim/zkmem/zktest"
)

func TestLostCreateMakesOneNode(t *testing.T) {
	for _, fault := range []zkmem.Fault{
		{Op: zkmem.OpCreate, Effect: zkmem.LoseReply},
		{Op: zkmem.OpCreate, Effect: zkmem.LoseRequest},
		{Op: zkmem.OpGet, Effect: zkmem.LoseReply},
		{Op: zkmem.OpChildren, Effect: zkmem.LoseReply},
	} {
		t.Run(fmt.Sprint(fault.Op, " ", fault.Effect), func(t *testing.T) {
			eachLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
				if fault.Op == zkmem.OpChildren && !kind.fair {
					return // It makes no listing.
				}
				wantErr(t, recipes.CreatePath(t.Context(), srv.Connect(), "/lock"), nil)
				srv.Inject(fault)
				hold := kind.hold(t, srv.Connect())
				srv.Inject(fault)
				waiter := kind.wait(t, srv.Connect())
				time.Sleep(time.Minute)
				if kind.fair {
					wantEqual(t, "nodes", len(ephemerals(t, srv.Connect(), "/lock")), 2)
				}
				unlock(t, hold)
				wantInOrder(t, waiter)
				wantNoEphemerals(t, srv)
			})
		})
	}
}

// forgetful is a client that, once renewed, has another session while the
// server still shows the nodes of the first.
type forgetful struct {
	zkclient.Client
	next zkclient.Client
}

// WithContext renews c in the middle of its first create, whose reply it loses.
func (c *forgetful) WithContext(context.Context) zkclient.Conn { return c }

func (c *forgetful) renew(err error) error {
	if err != nil || c.Client == c.next {
		return err
	}
	c.Client = c.next
	return zk.ErrSessionExpired
}

func (c *forgetful) Create(path string, data []byte, flags int32, acl []zk.ACL) (string, error) {
	created, err := c.Client.Create(path, data, flags, acl)
	return created, c.renew(err)
}

func (c *forgetful) Multi(ops ...any) ([]zk.MultiResponse, error) {
	results, err := c.Client.Multi(ops...)
	return results, c.renew(err)
}

func TestNodeOfAnEarlierSessionIsNotAdopted(t *testing.T) {
	eachLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		old, renewed := srv.Connect(), srv.Connect()
		hold := kind.hold(t, &forgetful{old, renewed})
		for _, node := range ephemerals(t, renewed, "/lock") {
			wantEqual(t, "owner", srv.Owner(node), renewed.SessionID())
		}
		srv.Expire(old.SessionID())
		unlock(t, hold)
	})
}

func TestOldNodeAfterAServerRestartGivesNoHold(t *testing.T) {
	eachLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		old := srv.Connect()
		hold := kind.hold(t, old)
		srv.Stop()
		time.Sleep(time.Minute)
		wantErr(t, context.Cause(hold.Context()), zkclient.ErrLeaseLapsed)
		old.Close()
		wantErr(t, srv.Restart(), nil)
		wantInOrder(t, kind.wait(t, srv.Connect()))
	})
}

func TestHoldThatIsCutOffEndsFirstAndStaysEnded(t *testing.T) {
	t.Parallel()
	everywhere(t, func(t *testing.T, env *zktest.Env) {
		a, b := env.Client(), env.Client()
		var holds []*recipes.Hold
		for _, kind := range lockKinds {
			holds = append(holds, got(kind.make(a, env.Path(kind.name)).Lock(t.Context())).must(t))
		}
		session := a.SessionID()
		env.Partition(session)
		for i, kind := range lockKinds {
			got(kind.make(b, env.Path(kind.name)).Lock(t.Context())).must(t)
			wantErr(t, context.Cause(holds[i].Context()), zkclient.ErrLeaseLapsed)
		}
		env.Heal(session)
		before := ephemerals(t, b, env.Root())
		for _, hold := range holds {
			wantErr(t, hold.Unlock(t.Context()), recipes.ErrLost)
			wantErr(t, context.Cause(hold.Context()), zkclient.ErrLeaseLapsed)
		}
		wantEqual(t, "the new holders' nodes", fmt.Sprint(ephemerals(t, b, env.Root())), fmt.Sprint(before))
	}, zktest.SessionTimeout(4*time.Second))
}

func TestWaiterMakesNoCallUntilSomethingChanges(t *testing.T) {
	eachLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		hold, waiter := kind.hold(t, srv.Connect()), kind.wait(t, srv.Connect())
		calls := len(srv.Calls())
		time.Sleep(time.Hour)
		wantEqual(t, "calls", len(srv.Calls()), calls)
		unlock(t, hold)
		wantInOrder(t, waiter)
	})
}

func TestSequenceOverflowIsRefused(t *testing.T) {
	eachFairLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		c := srv.Connect()
		hold := kind.hold(t, c)
		wantErr(t, srv.SetSequence("/lock", math.MaxInt32-1), nil)
		last := kind.wait(t, srv.Connect())
		for range 3 {
			wantErr(t, got(kind.make(srv.Connect(), "/lock").Lock(t.Context())).err, recipes.ErrSequenceOverflow)
		}
		wantErr(t, got(recipes.NewGroup(c, "/lock").Join(t.Context(), "a", nil)).err, recipes.ErrSequenceOverflow)
		unlock(t, hold)
		wantInOrder(t, last)
		time.Sleep(5 * time.Minute) // The parent is reaped, and its counter with it.
		unlock(t, kind.hold(t, c))
	})
}

func TestChildrenThatAreNoContendersAreIgnored(t *testing.T) {
	eachLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		c := srv.Connect()
		for _, name := range []string{"config", "7", "0000000000", "lock-", "x-lock--2147483648", "x-lock--000000001"} {
			wantErr(t, recipes.CreatePath(t.Context(), c, "/lock/"+name), nil)
		}
		hold, waiter := kind.hold(t, c), kind.wait(t, c)
		unlock(t, hold)
		wantInOrder(t, waiter)
	})
}

func TestSequenceAloneGivesTheOrder(t *testing.T) {
	eachFairLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		a, b, c := srv.Connect(), srv.Connect(), srv.Connect() // Their ids rise.
		hold := kind.hold(t, c)
		first, second := kind.wait(t, b), kind.wait(t, a)
		unlock(t, hold)
		wantInOrder(t, first, second)
	})
}

func TestPredecessorGoesBeforeItIsWatched(t *testing.T) {
	eachFairLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		b := srv.Connect()
		hold := kind.hold(t, srv.Connect())
		srv.Hold(zkmem.Fault{Op: zkmem.OpChildren, Session: b.SessionID()}).Release()
		for range 2 { // its create, and the watch on its own node
			srv.Hold(zkmem.Fault{Session: b.SessionID()}).Release()
		}
		gate := srv.Hold(zkmem.Fault{Session: b.SessionID()})
		first, second := kind.wait(t, b), kind.wait(t, srv.Connect())
		unlock(t, hold)
		gate.Release()
		next := (<-first).must(t)
		if next.Fence() > got(recipes.NewMutex(b, "/lock").Contenders(t.Context())).must(t)[1].Fence {
			t.Error("the waiter replaced its node")
		}
		unlock(t, next)
		wantInOrder(t, second)
	})
}

func TestReleaseWhileEveryoneReconnects(t *testing.T) {
	eachLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		a, b := srv.Connect(), srv.Connect()
		hold, waiter := kind.hold(t, a), kind.wait(t, b)
		rejoining := srv.Hold(zkmem.Fault{Op: zkmem.OpGet, Session: b.SessionID()})
		deleting := srv.Hold(zkmem.Fault{Op: zkmem.OpDelete})
		srv.Disconnect(zkmem.AllSessions)
		released := waiting(t.Context(), t, valueless(hold.Unlock))
		wantErr(t, context.Cause(hold.Context()), recipes.ErrReleased)
		deleting.Release()
		(<-released).must(t)
		rejoining.Release()
		wantInOrder(t, waiter)
	})
}

func TestWaiterStopsJustAsItsWatchFires(t *testing.T) {
	eachLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		for i := range 40 {
			b := srv.Connect()
			ctx, cancel := context.WithCancel(t.Context())
			hold, waiter := kind.hold(t, srv.Connect()), waiting(ctx, t, kind.make(b, "/lock").Lock)
			go []func(){cancel, b.Close}[i%2]()
			unlock(t, hold)
			if result := <-waiter; result.err == nil {
				_ = result.value.Unlock(t.Context())
			}
			wantNoEphemerals(t, srv)
			calls := len(srv.Calls())
			time.Sleep(time.Minute)
			wantEqual(t, "calls", len(srv.Calls()), calls)
			cancel()
		}
	})
}

func TestConnectionEventDoesNotOpenADoubleBarrier(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		a := srv.Connect()
		first := waiting(t.Context(), t, recipes.NewDoubleBarrier(a, "/b", 2).Enter)
		srv.Disconnect(a.SessionID())
		time.Sleep(time.Minute)
		wantBlocked(t, first)
		round := got(recipes.NewDoubleBarrier(srv.Connect(), "/b", 2).Enter(t.Context())).must(t)
		leaving := waiting(t.Context(), t, valueless(round.Leave))
		srv.Disconnect(zkmem.AllSessions)
		time.Sleep(time.Minute)
		wantBlocked(t, leaving)
		wantErr(t, (<-first).must(t).Leave(t.Context()), nil)
		(<-leaving).must(t)
	})
}

func TestVersionedWriteWithALostReply(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c := srv.Connect()
		counter := recipes.NewCounter(c, "/n")
		loseReply := zkmem.Fault{Op: zkmem.OpMulti, Path: "/n", Effect: zkmem.LoseReply}
		for want := range int64(2) {
			srv.Inject(loseReply)
			wantEqual(t, "sum", got(counter.Add(t.Context(), 1)).must(t), want+1)
		}
		wantNoEphemerals(t, srv)

		loseReplyAndSession(srv, c, "/n")
		wantErr(t, got(counter.Add(t.Context(), 1)).err, recipes.ErrOutcomeUnknown)
		wantEqual(t, "count", got(counter.Get(t.Context())).must(t), 3)

		hold := mutex.hold(t, c)
		srv.Inject(loseReply)
		write := &zk.SetDataRequest{Path: "/n", Data: []byte("4"), Version: 2}
		wantErr(t, got(hold.Multi(t.Context(), write)).err, recipes.ErrOutcomeUnknown)
		wantEqual(t, "count", got(counter.Get(t.Context())).must(t), 4)
	})
}

func TestAckFailsOnceTheClaimHasLapsed(t *testing.T) {
	everywhere(t, func(t *testing.T, env *zktest.Env) {
		a := env.Client()
		q := recipes.NewQueue(a, env.Path("q"))
		put(t, q, "x")
		stale := take(t, q, "x")
		env.Expire(a.SessionID())
		item := take(t, recipes.NewQueue(env.Client(), env.Path("q")), "x")
		wantErr(t, stale.Ack(t.Context()), recipes.ErrLost)
		wantErr(t, item.Ack(t.Context()), nil)
	})
}

func TestMemberRestartsWithinItsSessionTimeout(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		old, g := srv.Connect(), recipes.NewGroup(srv.Connect(), "/g")
		got(recipes.NewGroup(old, "/g").Join(t.Context(), "a", []byte("old"))).must(t)
		srv.Partition(old.SessionID())
		got(g.Join(t.Context(), "a", []byte("new"))).must(t)
		for range 2 {
			wantEqual(t, "members", fmt.Sprintf("%s", got(g.Members(t.Context())).must(t)), "[{a new}]")
			time.Sleep(time.Minute)
		}
	})
}

func TestNoDowngradePastAWaitingWriter(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		a := recipes.NewRWMutex(srv.Connect(), "/lock")
		write := got(a.Lock(t.Context())).must(t)
		writer := waiting(t.Context(), t, recipes.NewRWMutex(srv.Connect(), "/lock").Lock)
		read := waiting(t.Context(), t, a.RLock)
		unlock(t, write)
		wantInOrder(t, writer, read)
	})
}

func TestProtectedLockOutlastsAReconnect(t *testing.T) {
	eachLockEverywhere(t, func(t *testing.T, env *zktest.Env, kind lockKind) {
		c := env.Client()
		l := kind.make(c, env.Path("lock"), recipes.WithACL(zk.DigestACL(zk.PermAll, "user", "secret")))
		hold := got(l.Lock(t.Context())).must(t)
		waiter := start(t.Context(), l.Lock)
		env.Disconnect(c.SessionID())
		unlock(t, hold)
		unlock(t, (<-waiter).must(t))
	}, zktest.Digest("user:secret"))
}

func TestHoldsEndWhenTheServerComesBackEmpty(t *testing.T) {
	eachLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		hold := kind.hold(t, srv.Connect())
		wantErr(t, srv.RestartEmpty(), nil)
		time.Sleep(zkmem.DefaultSessionTimeout)
		wantErr(t, context.Cause(hold.Context()), zk.ErrSessionExpired)
	})
}

// A client keeps a channel for each watch until it fires.
func TestCallsThatDoNotWaitLeaveNoWatch(t *testing.T) {
	eachLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		c := srv.Connect()
		kind.hold(t, srv.Connect())
		before := len(srv.Watches(""))
		if try := kind.make(c, "/lock").TryLock; try != nil {
			wantErr(t, got(try(t.Context())).err, recipes.ErrLocked)
		}
		wantErr(t, recipes.NewBarrier(c, "/barrier").Wait(t.Context()), nil)
		wantEqual(t, "watches", len(srv.Watches("")), before)
	})
}

func TestRecipesOpenNoConnectionsAndLeaveNoWatches(t *testing.T) {
	eachLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		c := srv.Connect()
		wantErr(t, recipes.CreatePath(t.Context(), c, "/lock"), nil)
		for range 10 {
			hold, waiter := kind.hold(t, c), kind.wait(t, c)
			srv.Disconnect(c.SessionID())
			synctest.Wait()
			unlock(t, hold)
			wantInOrder(t, waiter)
		}
		wantEqual(t, "connections", srv.Connections(), 1)
		wantEqual(t, "sessions", len(srv.Sessions()), 1)
		wantEqual(t, "watches", len(srv.Watches("")), 0)
	})
}

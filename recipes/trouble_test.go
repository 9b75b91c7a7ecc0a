package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"log"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// The recipes on a server that throttles, refuses or is slow.

func refuse(srv *zkmem.Server, times int, f zkmem.Fault, err error) {
	f.Effect, f.Err = zkmem.ReturnError, err
	for range times {
		srv.Inject(f)
	}
}

func TestALockRidesOutEveryErrorThatPasses(t *testing.T) {
	eachLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		for _, passing := range []error{
			zkclient.ErrThrottled, zkclient.ErrNotReadOnly, zkclient.ErrUnknownSession, zkclient.ErrConnectionLoss,
			zkclient.ErrOperationTimeout, zkclient.ErrRequestTimeout, zk.ErrSessionMoved,
		} {
			c, began := srv.Connect(), time.Now()
			refuse(srv, 5, zkmem.Fault{}, passing)
			hold := kind.hold(t, c)
			wantEqual(t, fmt.Sprint("it has paused after ", passing), time.Since(began) > 100*time.Millisecond, true)
			refuse(srv, 5, zkmem.Fault{}, passing)
			unlock(t, hold)
			wantNoEphemerals(t, srv)
		}
	})
}

func TestThrottlingEndsNothingThatRunsForLong(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c := srv.Connect()
		member := got(recipes.NewGroup(c, "/g").Join(t.Context(), "a", nil)).must(t)
		srv.SetOverload(zkmem.Overload{Throttled: 0.5})
		nextValue := puller(t, recipes.NewValue(c, "/v").Watch(t.Context()))
		nextValue()
		handled := make(chan string)
		q := recipes.NewQueue(c, "/q")
		consumer := start(t.Context(), consuming(q, func(_ context.Context, item *recipes.Item) error {
			handled <- string(item.Data)
			return nil
		}))
		for _, n := range numbers(30) {
			got(recipes.NewValue(c, "/v").Update(t.Context(), func([]byte) ([]byte, error) { return []byte(n), nil })).must(t)
			wantEqual(t, "the value", string(nextValue().Data), n)
			wantErr(t, member.SetData(t.Context(), []byte(n)), nil)
			put(t, q, n)
			for item := <-handled; item != n; item = <-handled { //nolint:revive // A claim that lapses gives an item twice.
			}
		}
		wantBlocked(t, consumer)
		wantErr(t, member.Leave(t.Context()), nil)
		time.Sleep(time.Minute)
		wantEqual(t, "length", length(t, q), 0)
		wantNoEphemerals(t, srv)
	})
}

func TestAThrottledWriteThatIsGivenUpIsKnownNotToHaveApplied(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		q := recipes.NewQueue(srv.Connect(), "/q")
		put(t, q, "first")
		srv.SetOverload(zkmem.Overload{Throttled: 1})
		before := len(srv.Calls())
		err := q.Put(within(t, time.Minute), nil)
		wantErr(t, err, context.DeadlineExceeded)
		wantErr(t, err, zkmem.ErrThrottled)
		wantEqual(t, "the outcome is unknown", errors.Is(err, recipes.ErrOutcomeUnknown), false)
		wantAtMost(t, "calls in a minute", len(srv.Calls())-before, 100)
	})
}

func TestARefusedUnlockGoesOnInTheBackground(t *testing.T) {
	eachLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		for name, refusal := range proto.ErrorsByName() {
			if proto.TroubleOf(refusal) != proto.Lasting || errors.Is(refusal, zk.ErrNoNode) {
				continue
			}
			c := srv.Connect()
			hold, waiter := kind.hold(t, c), kind.wait(t, srv.Connect())
			refuse(srv, 4, zkmem.Fault{Op: zkmem.OpDelete, Session: c.SessionID()}, refusal)
			wantErr(t, hold.Unlock(t.Context()), refusal)
			time.Sleep(time.Second)
			wantEqual(t, "the waiter holds after "+name, len(waiter), 1)
			next := (<-waiter).must(t)
			unlock(t, hold) // It may be called again, and leaves the next holder alone.
			unlock(t, next)
		}
		wantNoEphemerals(t, srv)
	})
}

func TestALastingRefusalIsRetriedEverMoreRarelyUntilTheNodeOrSessionHasGone(t *testing.T) {
	for name, end := range map[string]func(*zkmem.Server, *zkmem.Client, string){
		"the ACL is mended": func(_ *zkmem.Server, c *zkmem.Client, _ string) { got(c.SetACL("/lock", anyone, -1)).must(t) },
		"the session ends":  func(srv *zkmem.Server, c *zkmem.Client, _ string) { srv.Expire(c.SessionID()) },
		"another deletes it": func(srv *zkmem.Server, _ *zkmem.Client, node string) {
			wantErr(t, as(t, srv.Connect(), "ann").Delete(node, -1), nil)
		},
	} {
		inMemory(t, func(t *testing.T, srv *zkmem.Server) {
			c := srv.Connect()
			hold := mutex.hold(t, c)
			node := ephemerals(t, c, "/lock")[0]
			got(c.SetACL("/lock", append(zk.WorldACL(zk.PermAll&^zk.PermDelete), onlyAnn...), -1)).must(t)
			wantErr(t, hold.Unlock(t.Context()), zk.ErrNoAuth)
			wantAtMost(t, "writes in an hour", measure(srv, func() { time.Sleep(time.Hour) }).writes, 120)
			end(srv, c, node)
			time.Sleep(time.Minute)
			wantNoEphemerals(t, srv)
			wantEqual(t, "writes once "+name, measure(srv, func() { time.Sleep(time.Hour) }).writes, 0)
		})
	}
}

func TestARefusedAckGoesOnInTheBackground(t *testing.T) {
	for _, refusal := range []error{zk.ErrAPIError, zkmem.ErrQuotaExceeded, zk.ErrNoAuth} {
		inMemory(t, func(t *testing.T, srv *zkmem.Server) {
			q := recipes.NewQueue(srv.Connect(), "/q")
			put(t, q, "done")
			item := take(t, q, "done")
			refuse(srv, 4, zkmem.Fault{Op: zkmem.OpMulti}, refusal)
			wantErr(t, item.Ack(t.Context()), refusal)
			time.Sleep(time.Second)
			wantEqual(t, "length", length(t, q), 0)
			wantErr(t, item.Ack(t.Context()), nil)
		})
	}
}

func TestOtherRefusedCleanUpsGoOnInTheBackground(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c := srv.Connect()
		refuseDeletes := func() { refuse(srv, 2, zkmem.Fault{Op: zkmem.OpDelete}, zk.ErrAPIError) }
		wantCleanUp := func() {
			time.Sleep(time.Second)
			wantNoEphemerals(t, srv)
		}
		member := got(recipes.NewGroup(c, "/g").Join(t.Context(), "a", nil)).must(t)
		refuseDeletes()
		wantErr(t, member.Leave(t.Context()), zk.ErrAPIError)
		wantCleanUp()

		q := recipes.NewQueue(c, "/q")
		refuseDeletes()
		put(t, q, "receipt")
		wantCleanUp()

		item := take(t, q, "receipt")
		refuseDeletes()
		wantErr(t, item.Release(t.Context()), zk.ErrAPIError)
		wantCleanUp()

		hold := mutex.hold(t, c)
		refuseDeletes()
		wantErr(t, got(mutex.make(c, "/lock").TryLock(t.Context())).err, recipes.ErrLocked)
		time.Sleep(time.Second)
		unlock(t, hold)
		wantCleanUp()
	})
}

func TestNoUseOfTheRecipesBuildsASessionTooLargeToEnd(t *testing.T) {
	dir := "/" + strings.Repeat("d", 3900)
	for name, add := range map[string]func(context.Context, zkclient.Client, int) error{
		"locks": func(ctx context.Context, c zkclient.Client, i int) error {
			return got(recipes.NewSimpleLock(c, fmt.Sprint(dir, i)).Lock(ctx)).err
		},
		"members": func(ctx context.Context, c zkclient.Client, _ int) error {
			return got(recipes.NewGroup(c, dir).Join(ctx, "m", nil)).err
		},
		"claims": func(ctx context.Context, c zkclient.Client, _ int) error {
			q := recipes.NewQueue(c, dir)
			if err := q.Put(ctx, nil); err != nil {
				return err
			}
			return got(q.Take(ctx)).err
		},
		"fenced writes": func(ctx context.Context, c zkclient.Client, _ int) error {
			return recipes.NewMutex(c, "/lock").Do(ctx, func(ctx context.Context, hold *recipes.Hold) error {
				return got(hold.Multi(ctx, &zk.CreateRequest{Path: dir, Acl: anyone, Flags: zk.FlagEphemeralSequential})).err
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				srv := zkmem.Start(t)
				c := srv.Connect()
				var err error
				for i := 0; i < 1000 && err == nil; i++ {
					err = add(t.Context(), c, i)
				}
				wantErr(t, err, recipes.ErrTooLarge)
				size := len(strings.Join(srv.Sessions()[0].Ephemerals, "four"))
				wantEqual(t, fmt.Sprint(size, " bytes are just within the limit"), size > 980_000 && size <= 1_000_000, true)
			})
		})
	}
}

func TestNodesThatHaveGoneLeaveRoomInTheSession(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zkmem.Start(t)
		c, lock := srv.Connect(), "/"+strings.Repeat("d", 3900)
		for i := range 1200 { // Those of each kind would fill it.
			if i%3 == 0 {
				srv.Inject(zkmem.Fault{Op: zkmem.OpCreate, Effect: zkmem.LoseRequest})
			}
			hold := got(recipes.NewMutex(c, lock).Lock(t.Context())).must(t)
			switch i % 3 {
			case 0:
				unlock(t, hold)
			case 1:
				srv.Expire(c.SessionID())
			case 2:
				wantErr(t, c.Delete(srv.Sessions()[0].Ephemerals[0], -1), nil)
			}
		}
	})
}

func TestShardsThatOneSessionCouldNotHoldAreRefusedAtTheStart(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c, f := srv.Connect(), &fleet{t: t}
		wantErr(t, recipes.NewShards(c, "/s", numbers(24_000)).Run(t.Context(), "m", f.own), recipes.ErrTooLarge)
		wantEqual(t, "calls", len(srv.Calls()), 0)

		run := func(path string) func(context.Context) (struct{}, error) {
			return valueless(func(ctx context.Context) error {
				return recipes.NewShards(c, path+strings.Repeat("s", 3000), numbers(200)).Run(ctx, "m", f.own)
			})
		}
		first := waiting(within(t, time.Minute), t, run("/a"))
		wantErr(t, got(run("/b")(t.Context())).err, recipes.ErrTooLarge)
		<-first
		wantErr(t, got(run("/b")(within(t, time.Minute))).err, context.DeadlineExceeded)
	})
}

func TestOtherWritesThatWouldTakeAServerDownAreRefused(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c := as(t, srv.Connect(), "ann")
		wantErr(t, recipes.CreatePath(t.Context(), c, strings.Repeat("/a", 1001)), recipes.ErrTooLarge)
		wantEqual(t, "the tree", srv.Tree(), "")

		const stats = "/zookeeper/quota/q/zookeeper_stats"
		wantErr(t, recipes.CreatePath(t.Context(), c, stats), nil)
		wantErr(t, got(recipes.NewCounter(c, stats).Add(t.Context(), 1)).err, zk.ErrInvalidPath)

		var ops []any
		for range 10_000 {
			ops = append(ops, &zk.CreateRequest{Path: "/n", Acl: zk.AuthACL(zk.PermAll), Flags: zk.FlagSequence})
		}
		wantErr(t, got(mutex.hold(t, c).Multi(t.Context(), ops...)).err, recipes.ErrTooLarge)
	})
}

func TestAClientsOwnTrafficCostsItNoHold(t *testing.T) {
	const bytesPerSecond = 1_250_000
	sizes := func(small, large, size int) []int {
		all := make([]int, small, small+large)
		for range large {
			all = append(all, size)
		}
		return all
	}
	for name, sizes := range map[string][]int{
		"many": sizes(0, 400, 50_000), "the largest": sizes(0, 20, recipes.MaxDataSize), "large after small": sizes(600, 40, 500_000),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := behindNarrowLink(t, zkmem.Start(t), bytesPerSecond)
				hold, q := mutex.hold(t, c), recipes.NewQueue(c, "/q")
				var putting sync.WaitGroup
				for _, size := range sizes {
					if size == 0 {
						put(t, q, "")
					} else {
						putting.Go(func() { put(t, q, strings.Repeat("x", size)) })
					}
				}
				putting.Wait()
				wantErr(t, context.Cause(hold.Context()), nil)
				wantEqual(t, "nodes", len(puller(t, recipes.WatchTree(t.Context(), c, "/q/items"))()), len(sizes)+1)
				unlock(t, hold)
			})
		})
	}
}

func TestTrafficThatBeganJustBeforeALockCostsItNoHold(t *testing.T) {
	for lead := 20 * time.Millisecond; lead < 50*time.Millisecond; lead += time.Millisecond {
		synctest.Test(t, func(t *testing.T) {
			srv := zkmem.Start(t)
			q := recipes.NewQueue(srv.Connect(), "/q")
			for range 40 {
				put(t, q, strings.Repeat("x", 50_000))
			}
			c := behindNarrowLink(t, srv, 125_000)
			var reading sync.WaitGroup
			reading.Go(func() {
				time.Sleep(30 * time.Millisecond)
				for range recipes.WatchTree(t.Context(), c, "/q/items") {
					break
				}
			})
			time.Sleep(lead)
			hold := mutex.hold(t, c)
			reading.Wait()
			wantErr(t, context.Cause(hold.Context()), nil)
			unlock(t, hold)
		})
	}
}

func TestReleaseSaysIfARefusedAckHasSinceGotThrough(t *testing.T) {
	for wait, left := range map[time.Duration]int{0: 1, time.Second: 0} {
		inMemory(t, func(t *testing.T, srv *zkmem.Server) {
			q := recipes.NewQueue(srv.Connect(), "/q")
			put(t, q, "done")
			item := take(t, q, "done")
			refuse(srv, 1, zkmem.Fault{Op: zkmem.OpMulti}, zk.ErrAPIError)
			wantErr(t, item.Ack(t.Context()), zk.ErrAPIError)
			time.Sleep(wait)
			wantErr(t, item.Release(t.Context()), []error{recipes.ErrReleased, nil}[left])
			wantEqual(t, "length", length(t, q), left)
		})
	}
}

// go-zookeeper only logs that its setWatches has been throttled.
func TestAWrappedClientLosesNoWatchToThrottling(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		conn, events, err := zk.Connect(srv.Servers(), 10*time.Second, zk.WithDialer(srv.Dial), zk.WithLogger(log.New(io.Discard, "", 0)))
		wantErr(t, err, nil)
		wrapped, other := zkclient.Wrap(conn, events, 10*time.Second), srv.Connect()
		defer wrapped.Close()
		hold := got(recipes.NewMutex(other, "/lock").Lock(t.Context())).must(t)
		locker := waiting(t.Context(), t, recipes.NewMutex(wrapped, "/lock").Lock)
		taker := waiting(t.Context(), t, recipes.NewQueue(wrapped, "/q").Take)
		value := waiting(t.Context(), t, second(recipes.NewValue(wrapped, "/v").Watch(t.Context())))
		nodes := waiting(t.Context(), t, second(recipes.WatchTree(t.Context(), wrapped, "/lock")))

		srv.SetOverload(zkmem.Overload{Throttled: 1})
		srv.Disconnect(wrapped.SessionID())
		time.Sleep(200 * time.Millisecond)
		srv.SetOverload(zkmem.Overload{})
		time.Sleep(time.Minute)

		unlock(t, hold)
		put(t, recipes.NewQueue(other, "/q"), "job")
		got(recipes.NewValue(other, "/v").Update(t.Context(), func([]byte) ([]byte, error) { return []byte("new"), nil })).must(t)
		synctest.Wait()
		wantEqual(t, "waits that have ended", len(nodes)+len(value)+len(taker)+len(locker), 4)
		wantEqual(t, "changes", len((<-nodes).must(t)), 1)
		wantEqual(t, "the value", string((<-value).must(t).Data), "new")
		wantEqual(t, "the item", string((<-taker).must(t).Data), "job")
		unlock(t, (<-locker).must(t))
	})
}

// second is a call that returns a watcher's second state.
func second[T any](states iter.Seq2[T, error]) func(context.Context) (T, error) {
	return func(context.Context) (state T, err error) {
		count := 0
		for state, err = range states {
			if count++; count == 2 {
				break
			}
		}
		return state, err
	}
}

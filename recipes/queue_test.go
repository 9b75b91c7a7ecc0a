package recipes_test

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zktest"
)

func put(t testing.TB, q *recipes.Queue, items ...string) {
	t.Helper()
	for _, item := range items {
		wantErr(t, q.Put(t.Context(), []byte(item)), nil)
	}
}

func take(t testing.TB, q *recipes.Queue, want string) *recipes.Item {
	t.Helper()
	item := got(q.Take(t.Context())).must(t)
	wantEqual(t, "item", string(item.Data), want)
	return item
}

func consume(t testing.TB, q *recipes.Queue, want ...string) {
	t.Helper()
	for _, data := range want {
		wantErr(t, take(t, q, data).Ack(t.Context()), nil)
	}
}

func numbers(n int) (items []string) {
	for i := range n {
		items = append(items, fmt.Sprint(i))
	}
	return items
}

func length(t *testing.T, q *recipes.Queue) int {
	t.Helper()
	return got(q.Len(t.Context())).must(t)
}

func TestQueueIsFirstInFirstOut(t *testing.T) {
	everywhere(t, func(t *testing.T, env *zktest.Env) {
		c := env.Client()
		a, b := recipes.NewQueue(c, env.Path("x", "q")), recipes.NewQueue(env.Client(), env.Path("x", "q"))
		wantEqual(t, "length", length(t, a), 0)
		early := start(t.Context(), b.Take)
		put(t, a, "1", "2", "", "4")
		first := (<-early).must(t)
		wantEqual(t, "item", string(first.Data), "1")
		wantErr(t, take(t, a, "2").Release(t.Context()), nil)
		consume(t, a, "2", "", "4")
		wantEqual(t, "length", length(t, a), 1)

		late := start(t.Context(), a.Take)
		wantErr(t, first.Release(t.Context()), nil)
		wantErr(t, first.Ack(t.Context()), recipes.ErrReleased)
		wantErr(t, (<-late).must(t).Ack(t.Context()), nil)
		wantEqual(t, "length", length(t, a), 0)
		wantEqual(t, "nodes left", len(ephemerals(t, c, env.Root())), 0)
	})
}

func TestQueueGivesEachItemToOneOfManyConsumers(t *testing.T) {
	everywhere(t, func(t *testing.T, env *zktest.Env) {
		const consumers, each = 6, 10
		shared := recipes.NewQueue(env.Client(), env.Path("q"))
		var seen sync.Map
		var wg sync.WaitGroup
		for i := range consumers {
			q := shared
			if i%2 == 0 {
				q = recipes.NewQueue(env.Client(), env.Path("q"))
			}
			wg.Go(func() {
				for range each {
					item, err := q.Take(t.Context())
					if err == nil {
						err = item.Ack(t.Context())
					}
					if err != nil {
						t.Error(err)
					} else if _, again := seen.Swap(string(item.Data), true); again {
						t.Errorf("item %s came twice", item.Data)
					}
				}
			})
		}
		put(t, shared, numbers(consumers*each)...)
		wg.Wait()
		wantEqual(t, "length", length(t, shared), 0)
	})
}

func TestThresholdQueueOpensOnceAndStaysOpen(t *testing.T) {
	everywhere(t, func(t *testing.T, env *zktest.Env) {
		q := recipes.NewThresholdQueue(env.Client(), env.Path("q"), 3)
		put(t, q, "1", "2")
		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
		defer cancel()
		wantErr(t, got(q.Take(ctx)).err, context.DeadlineExceeded)
		put(t, q, "3")
		consume(t, q, "1", "2", "3")
		put(t, q, "4")
		consume(t, recipes.NewThresholdQueue(env.Client(), env.Path("q"), 3), "4")
	})
}

func TestDrainingListsOnceOrTwice(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		items := numbers(1000)
		a, b, idle := recipes.NewQueue(srv.Connect(), "/q"), recipes.NewQueue(srv.Connect(), "/q"), recipes.NewQueue(srv.Connect(), "/q")
		put(t, a, items...)
		consume(t, idle, items[0])
		for i, item := range items[1:999] {
			consume(t, []*recipes.Queue{a, b}[i%2], item)
		}
		before := len(srv.Calls())
		consume(t, idle, items[999])
		if calls := len(srv.Calls()) - before; calls > 30 {
			t.Errorf("a consumer that had fallen behind made %d calls for one item", calls)
		}
		listings := 0
		for _, call := range srv.Calls() {
			if call.Op == zkmem.OpChildren {
				listings++
			}
		}
		wantEqual(t, "listings", listings, 4)
	})
}

func TestPutWithALostReplyAddsOnce(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		producer := srv.Connect()
		q, consumer := recipes.NewQueue(producer, "/q"), recipes.NewQueue(srv.Connect(), "/q")
		srv.Inject(zkmem.Fault{Op: zkmem.OpMulti, Effect: zkmem.LoseRequest})
		put(t, q, "1")
		consume(t, consumer, "1")

		srv.Inject(zkmem.Fault{Op: zkmem.OpMulti, Effect: zkmem.LoseReply})
		gate := srv.Hold(zkmem.Fault{Session: producer.SessionID()})
		done := waiting(t.Context(), t, valueless(func(ctx context.Context) error { return q.Put(ctx, []byte("2")) }))
		consume(t, consumer, "2") // It is gone before the producer can look for it.
		gate.Release()
		(<-done).must(t)
		wantEqual(t, "length", length(t, q), 0)
		wantNoEphemerals(t, srv)

		loseReplyAndSession(srv, producer, "/q")
		wantErr(t, q.Put(t.Context(), []byte("3")), recipes.ErrOutcomeUnknown)
		wantEqual(t, "length", length(t, q), 1)
	})
}

func TestTakeAndAckWithLostReplies(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c := srv.Connect()
		q := recipes.NewQueue(c, "/q")
		for _, effect := range []zkmem.Effect{zkmem.LoseRequest, zkmem.LoseReply} {
			put(t, q, "1", "2")
			srv.Inject(zkmem.Fault{Op: zkmem.OpMulti, Effect: effect})
			item := take(t, q, "1")
			srv.Inject(zkmem.Fault{Op: zkmem.OpMulti, Effect: effect})
			wantErr(t, item.Ack(t.Context()), nil)
			consume(t, q, "2")
		}
		put(t, q, "3")
		item := take(t, q, "3")
		loseReplyAndSession(srv, c, "/q")
		wantErr(t, item.Ack(t.Context()), recipes.ErrOutcomeUnknown)
		wantEqual(t, "length", length(t, q), 0)
	})
}

func TestItemComesBackUnlessAcknowledged(t *testing.T) {
	for name, spoil := range map[string]func(*testing.T, *zkmem.Server, *zkmem.Client, *recipes.Item){
		"Ack is refused": func(t *testing.T, srv *zkmem.Server, _ *zkmem.Client, item *recipes.Item) {
			srv.Inject(zkmem.Fault{Op: zkmem.OpMulti, Effect: zkmem.ReturnError, Err: zk.ErrNoAuth})
			wantErr(t, item.Ack(t.Context()), zk.ErrNoAuth)
		},
		"the claim is deleted": func(t *testing.T, _ *zkmem.Server, c *zkmem.Client, item *recipes.Item) {
			wantErr(t, c.Delete(ephemerals(t, c, "/q")[0], -1), nil)
			<-item.Context().Done()
		},
		"the lease lapses": func(t *testing.T, srv *zkmem.Server, c *zkmem.Client, item *recipes.Item) {
			srv.Partition(c.SessionID())
			<-item.Context().Done()
			srv.Heal(c.SessionID())
			wantErr(t, item.Release(t.Context()), recipes.ErrLost)
		},
		"the session expires": func(_ *testing.T, srv *zkmem.Server, c *zkmem.Client, _ *recipes.Item) {
			srv.Expire(c.SessionID())
		},
	} {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t *testing.T, srv *zkmem.Server) {
				c := srv.Connect()
				q := recipes.NewQueue(c, "/q")
				put(t, q, "1", "2")
				spoil(t, srv, c, take(t, q, "1"))
				synctest.Wait()
				consume(t, q, "1", "2")
			})
		})
	}
}

func TestCancelledTakeGivesItsClaimBack(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		q := recipes.NewQueue(srv.Connect(), "/q")
		put(t, q, "1", "2")
		gate := srv.Hold(zkmem.Fault{Op: zkmem.OpMulti})
		ctx, cancel := context.WithCancel(t.Context())
		claiming, queued := waiting(ctx, t, q.Take), waiting(ctx, t, q.Take)
		cancel()
		wantErr(t, (<-claiming).err, context.Canceled)
		wantErr(t, (<-queued).err, context.Canceled)
		gate.Release()
		wantNoEphemerals(t, srv)
		consume(t, q, "1", "2")
	})
}

func TestQueueRefusesPutsWhenItsNumbersRunOut(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c := srv.Connect()
		q := recipes.NewQueue(c, "/q")
		put(t, q, "1")
		wantErr(t, srv.SetSequence("/q/items", math.MaxInt32), nil)
		put(t, q, "2")
		wantErr(t, q.Put(t.Context(), nil), recipes.ErrSequenceOverflow)
		consume(t, q, "1", "2")
		wantErr(t, q.Put(t.Context(), nil), recipes.ErrSequenceOverflow)

		wantErr(t, recipes.DeleteTree(t.Context(), c, "/q"), nil)
		put(t, q, "3")
		consume(t, q, "3")
	})
}

func TestLargestItem(t *testing.T) {
	everywhere(t, func(t *testing.T, env *zktest.Env) {
		name := strings.Repeat("q", 4095-len(env.Root()))
		q := recipes.NewQueue(env.Client(), env.Path(name))
		put(t, q, strings.Repeat("x", recipes.MaxDataSize))
		wantEqual(t, "size", len(got(q.Take(t.Context())).must(t).Data), recipes.MaxDataSize)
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

func TestAckIsTriedAfterTheClaimHasLapsed(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		q := recipes.NewQueue(srv.Connect(), "/q")
		put(t, q, "x")
		item := take(t, q, "x")
		srv.Stop()
		<-item.Context().Done()
		wantErr(t, srv.Restart(), nil)
		wantErr(t, item.Ack(t.Context()), nil)
		wantEqual(t, "length", length(t, q), 0)
	})
}

func TestAQueueGoesOnAfterChangesFromAShell(t *testing.T) {
	everywhere(t, func(t *testing.T, env *zktest.Env) {
		c, items := env.Client(), env.Path("q", "items")
		q := recipes.NewQueue(c, env.Path("q"))
		put(t, q, "1")
		for _, item := range []string{"2", "3"} {
			got(c.Set(items, []byte("a note"), -1)).must(t)
			put(t, q, item)
		}
		got(c.Create(items+"/item-0000000004", []byte("4"), 0, anyone)).must(t) // The next number is 4, too.
		put(t, recipes.NewQueue(c, env.Path("q")), "5")
		consume(t, q, "1", "2", "3", "4", "5")
	})
}

func TestASealedQueueStaysSealed(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c := srv.Connect()
		put(t, recipes.NewQueue(c, "/q"), "1")
		wantErr(t, srv.SetSequence("/q/items", math.MaxInt32-1<<20), nil)
		put(t, recipes.NewQueue(c, "/q"), "2")
		got(c.Set("/q/items", nil, -1)).must(t)
		wantErr(t, recipes.NewQueue(c, "/q").Put(t.Context(), nil), recipes.ErrSequenceOverflow)
	})
}

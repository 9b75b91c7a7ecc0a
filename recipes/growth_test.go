package recipes_test

import (
	"context"
	"fmt"
	"iter"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
	"github.com/zksim/zksim/zkmem/zktest"
)

// watchCalls counts a session's requests for a watch. A client keeps a channel for each until it fires.
func watchCalls(srv *zkmem.Server, session int64, exceptOwn string) (count int) {
	for _, call := range srv.Calls() {
		if call.Watch && call.Err == nil && call.Session == session && !strings.Contains(call.Path, exceptOwn) {
			count++
		}
		if call.Watch && call.Op == zkmem.OpExists && call.Session == session {
			count++
		}
	}
	return count
}

func drain[T any](states iter.Seq2[T, error]) (err error) {
	for _, err = range states { //nolint:revive // Only the last error matters.
	}
	return err
}

func TestNothingGrowsWithWaitsThatGiveUpOrWithReconnects(t *testing.T) {
	type wait func(ctx context.Context, c zkclient.Client) error
	waits := map[string]wait{
		"Barrier": func(ctx context.Context, c zkclient.Client) error { return recipes.NewBarrier(c, "/barrier").Wait(ctx) },
		"DoubleBarrier": func(ctx context.Context, c zkclient.Client) error {
			return got(recipes.NewDoubleBarrier(c, "/double", 2).Enter(ctx)).err
		},
		"claimed Queue": func(ctx context.Context, c zkclient.Client) error {
			return got(recipes.NewQueue(c, "/q").Take(ctx)).err
		},
		"missing Queue": func(ctx context.Context, c zkclient.Client) error {
			return got(recipes.NewQueue(c, "/none").Take(ctx)).err
		},
		"Value": func(ctx context.Context, c zkclient.Client) error { return drain(recipes.NewValue(c, "/q").Watch(ctx)) },
		"Group": func(ctx context.Context, c zkclient.Client) error { return drain(recipes.NewGroup(c, "/q").Watch(ctx)) },
		"Observe": func(ctx context.Context, c zkclient.Client) error {
			return drain(recipes.NewElection(c, "/Election").Observe(ctx))
		},
		"WatchTree": func(ctx context.Context, c zkclient.Client) error { return drain(recipes.WatchTree(ctx, c, "/")) },
	}
	for _, kind := range lockKinds {
		waits[kind.name] = func(ctx context.Context, c zkclient.Client) error {
			return got(kind.make(c, "/"+kind.name).Lock(ctx)).err
		}
	}
	delete(waits, "Semaphore") // Its own node fires its watch, so the next test has it.
	for name, wait := range waits {
		t.Run(name, func(t *testing.T) {
			inMemory(t, func(t *testing.T, srv *zkmem.Server) {
				other, c := srv.Connect(), srv.Connect()
				for _, kind := range lockKinds {
					got(kind.make(other, "/"+kind.name).Lock(t.Context())).must(t)
				}
				wantErr(t, recipes.NewBarrier(other, "/barrier").Raise(t.Context()), nil)
				put(t, recipes.NewQueue(other, "/q"), "x")
				take(t, recipes.NewQueue(other, "/q"), "x")
				giveUp := func() (calls, watches int) {
					time.AfterFunc(time.Second/2, func() { srv.Disconnect(c.SessionID()) })
					wantErr(t, wait(within(t, time.Second), c), context.DeadlineExceeded)
					synctest.Wait()
					return watchCalls(srv, c.SessionID(), fmt.Sprintf("_c_%016x", c.SessionID())), len(srv.Watches(""))
				}
				calls, watches := giveUp()
				goroutines := runtime.NumGoroutine()
				for range 20 {
					laterCalls, laterWatches := giveUp()
					wantEqual(t, "watch calls", laterCalls, calls)
					wantEqual(t, "watches on the server", laterWatches, watches)
				}
				wantEqual(t, "goroutines are left", runtime.NumGoroutine() > goroutines+5, false)
			})
		})
	}
}

func heapInUse() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestAStandbyKeepsNoMemory(t *testing.T) {
	onOneProcessor(t)
	const tries = 2000
	kinds := lockKinds
	if !inCI {
		kinds = kinds[:2] // The others are built like a Mutex.
	}
	for _, kind := range kinds {
		zktest.Run(t, func(t *testing.T, env *zktest.Env) {
			got(kind.make(env.Client(), env.Path("lock")).Lock(t.Context())).must(t)
			c := env.Client()
			standBy := func() int64 {
				for range tries {
					ctx, cancel := context.WithTimeout(context.Background(), time.Second)
					wantErr(t, got(kind.make(c, env.Path("lock")).Lock(ctx)).err, context.DeadlineExceeded)
					cancel()
				}
				synctest.Wait()
				return heapInUse()
			}
			before := standBy()
			if each := (standBy() - before) / tries; each > 40 {
				t.Errorf("%s keeps %d bytes for each try", kind.name, each)
			}
		}, zktest.InMemory(), zktest.StockClient())
	}
}

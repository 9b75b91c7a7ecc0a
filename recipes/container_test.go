package recipes_test

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zktest"
)

// A recipe's node may be a container, which the server reaps once it is empty.

func add(counter *recipes.Counter) func(context.Context) (int64, error) {
	return func(ctx context.Context) (int64, error) { return counter.Add(ctx, 1) }
}

// Whichever of A's calls is the last before the node is reaped.
func TestAnUpdateDoesNotLandOnAReapedNodesSuccessor(t *testing.T) {
	for passed := range 8 {
		inMemory(t, func(t *testing.T, srv *zkmem.Server) {
			a, b := srv.Connect(zkmem.SessionTimeout(40*time.Second)), srv.Connect()
			hold := got(recipes.NewMutex(b, "/job/lock").Lock(t.Context())).must(t)
			for range passed {
				srv.Hold(zkmem.Fault{Session: a.SessionID()}).Release()
			}
			gate := srv.Hold(zkmem.Fault{Session: a.SessionID()})
			first := waiting(t.Context(), t, add(recipes.NewCounter(a, "/job")))
			unlock(t, hold)
			time.Sleep(10 * time.Second)
			second := got(add(recipes.NewCounter(b, "/job"))(t.Context())).must(t)
			gate.Release()
			wantEqual(t, "the two sums together", (<-first).must(t)+second, 3)
		})
	}
}

func TestAValueOutlivesAnybodysContainer(t *testing.T) {
	for _, data := range [][]byte{nil, {}, []byte("0")} {
		for history := range 12 {
			inMemory(t, func(t *testing.T, srv *zkmem.Server) {
				c := srv.Connect()
				got(c.CreateContainer("/count", data, zk.FlagContainer, anyone)).must(t)
				for range history / 4 {
					got(c.Set("/count", data, -1)).must(t)
				}
				for range history % 4 {
					wantErr(t, c.Delete(got(c.Create("/count/n", nil, 0, anyone)).must(t), -1), nil)
				}
				for want := range int64(3) {
					wantEqual(t, "sum", got(recipes.NewCounter(c, "/count").Add(t.Context(), 1)).must(t), want+1)
					time.Sleep(time.Hour)
				}
				wantEqual(t, "children", strings.Count(srv.Tree(), "/count/"), 1)
			})
		}
	}
}

func TestANodeThatTheClientMadeNeedsNoPin(t *testing.T) {
	everywhere(t, func(t *testing.T, env *zktest.Env) {
		c := env.Client()
		for range 3 {
			got(recipes.NewCounter(c, env.Path("count")).Add(t.Context(), 1)).must(t)
		}
		wantErr(t, c.Delete(env.Path("count"), -1), nil)
	})
}

func TestLeaveDoesNotWaitForTheRoundOfALaterContainer(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		a, b := srv.Connect(zkmem.SessionTimeout(40*time.Second)), srv.Connect()
		got(b.CreateContainer("/d", nil, zk.FlagContainer, anyone)).must(t)
		round := got(recipes.NewDoubleBarrier(a, "/d", 1).Enter(t.Context())).must(t)
		gate := srv.Hold(zkmem.Fault{Op: zkmem.OpChildren, Session: a.SessionID()})
		leaving := waiting(within(t, time.Hour), t, valueless(round.Leave))
		time.Sleep(10 * time.Second)
		got(recipes.NewDoubleBarrier(b, "/d", 1).Enter(t.Context())).must(t)
		gate.Release()
		(<-leaving).must(t)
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

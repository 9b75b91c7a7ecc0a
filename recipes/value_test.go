package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zktest"
)

func TestTenOptimistsCountToTen(t *testing.T) {
	everywhere(t, func(t *testing.T, env *zktest.Env) {
		var sums sync.Map
		var wg sync.WaitGroup
		for range 10 {
			counter := recipes.NewCounter(env.Client(), env.Path("a", "count"))
			wg.Go(func() {
				sum, err := counter.Add(t.Context(), 1)
				if _, again := sums.Swap(sum, true); again || err != nil {
					t.Errorf("Add returned %d, %v", sum, err)
				}
			})
		}
		wg.Wait()
		c := env.Client()
		wantEqual(t, "count", got(recipes.NewCounter(c, env.Path("a", "count")).Get(t.Context())).must(t), 10)
		wantEqual(t, "nodes left", len(ephemerals(t, c, env.Root())), 0)
	})
}

func TestUpdateStopsAtTheCallersError(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		v := recipes.NewValue(srv.Connect(), "/v")
		// Even errors that Update would ride out, were they its own.
		for _, want := range []error{errors.New("no"), zk.ErrConnectionClosed, zk.ErrBadVersion} {
			wantErr(t, got(v.Update(t.Context(), func([]byte) ([]byte, error) { return nil, want })).err, want)
		}
		wantEqual(t, "exists", got(v.Get(t.Context())).must(t).Exists(), false)
	})
}

func TestCounterRefusesWhatIsNoInt64(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c := srv.Connect()
		counter := recipes.NewCounter(c, "/n")
		wantEqual(t, "sum", got(counter.Add(t.Context(), math.MinInt64)).must(t), math.MinInt64)
		wantErr(t, got(counter.Add(t.Context(), -1)).err, strconv.ErrRange)
		wantEqual(t, "sum", got(counter.Add(t.Context(), 0)).must(t), math.MinInt64)
		got(c.Set("/n", []byte("ten"), -1)).must(t)
		wantErr(t, got(counter.Add(t.Context(), 1)).err, strconv.ErrSyntax)
		wantErr(t, got(counter.Get(t.Context())).err, strconv.ErrSyntax)
	})
}

// Somebody else writes the very bytes that a lost request carried.
func TestEqualDataProvesNothing(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		a := srv.Connect()
		srv.Inject(zkmem.Fault{Op: zkmem.OpMulti, Path: "/n", Effect: zkmem.LoseRequest})
		gate := srv.Hold(zkmem.Fault{Op: zkmem.OpMulti, Path: "/n", Session: a.SessionID()})
		add := waiting(t.Context(), t, func(ctx context.Context) (int64, error) { return recipes.NewCounter(a, "/n").Add(ctx, 1) })
		got(recipes.NewCounter(srv.Connect(), "/n").Add(t.Context(), 1)).must(t)
		gate.Release()
		wantEqual(t, "sum", (<-add).must(t), 2)
	})
}

func TestUpdateGoesOnAfterAnExpiryIfNothingWasWritten(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		a := srv.Connect()
		gate := srv.Hold(zkmem.Fault{Op: zkmem.OpMulti, Path: "/n"})
		add := waiting(t.Context(), t, func(ctx context.Context) (int64, error) { return recipes.NewCounter(a, "/n").Add(ctx, 1) })
		srv.Expire(a.SessionID())
		gate.Release()
		wantEqual(t, "sum", (<-add).must(t), 1)
	})
}

func TestCancelledUpdateIsOfUnknownOutcome(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		counter := recipes.NewCounter(srv.Connect(), "/n")
		gate := srv.Hold(zkmem.Fault{Op: zkmem.OpMulti, Path: "/n"})
		ctx, cancel := context.WithCancel(t.Context())
		add := waiting(ctx, t, func(ctx context.Context) (int64, error) { return counter.Add(ctx, 1) })
		cancel()
		err := (<-add).err
		wantErr(t, err, recipes.ErrOutcomeUnknown)
		wantErr(t, err, context.Canceled)
		gate.Release()
		wantNoEphemerals(t, srv)
		wantEqual(t, "count", got(counter.Get(t.Context())).must(t), 1)
	})
}

func TestARefusedUpdateNamesTheMissingPermission(t *testing.T) {
	everywhere(t, func(t *testing.T, env *zktest.Env) {
		c := env.Client()
		for missing, perms := range map[string]int32{"READ": zk.PermRead, "WRITE": zk.PermWrite, "CREATE": zk.PermCreate | zk.PermDelete} {
			node := got(c.Create(env.Path(missing), nil, 0, zk.WorldACL(zk.PermAll&^perms))).must(t)
			_, err := recipes.NewValue(c, node).Update(t.Context(), func([]byte) ([]byte, error) { return nil, nil })
			wantErr(t, err, zk.ErrNoAuth)
			if want := fmt.Sprintf("the %s permission on %q is missing", missing, node); !strings.Contains(err.Error(), want) {
				t.Errorf("got %q, want %q", err, want)
			}
			got(c.SetACL(node, anyone, -1)).must(t)
			wantErr(t, recipes.DeleteTree(t.Context(), c, node), nil)
		}
	})
}

func TestAdditionsThatShareAWriteFailOneByOne(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		counter := recipes.NewCounter(srv.Connect(), "/n")
		add := func(ctx context.Context, delta int64) <-chan outcome[int64] {
			return waiting(ctx, t, func(ctx context.Context) (int64, error) { return counter.Add(ctx, delta) })
		}
		got(counter.Add(t.Context(), 0)).must(t)
		write := zkmem.Fault{Op: zkmem.OpSet, Path: "/n"}
		first, shared := srv.Hold(write), srv.Hold(write)
		early, giveUpEarly := context.WithCancel(t.Context())
		late, giveUpLate := context.WithCancel(t.Context())
		alone, withdrawn, unsure, tooLarge, patient := add(t.Context(), 1), add(early, 10), add(late, 100), add(t.Context(), math.MaxInt64), add(t.Context(), 1000)
		giveUpEarly()
		err := (<-withdrawn).err
		wantEqual(t, "is sure", errors.Is(err, context.Canceled) && !errors.Is(err, recipes.ErrOutcomeUnknown), true)
		first.Release()
		wantEqual(t, "sum", (<-alone).must(t), 1)
		<-shared.Reached()
		giveUpLate()
		wantErr(t, (<-unsure).err, recipes.ErrOutcomeUnknown)
		shared.Release()
		wantErr(t, (<-tooLarge).err, strconv.ErrRange)
		wantEqual(t, "sum", (<-patient).must(t), 1101)
	})
}

package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
	"github.com/zksim/zksim/zkmem/zktest"
)

// fleet is the members that share some shards.
type fleet struct {
	t     *testing.T
	srv   *zkmem.Server
	moves atomic.Int64
	live  sync.Map // each shard's latest context
}

func (f *fleet) own(ctx context.Context, shard string, _ *recipes.Hold) error {
	if before, owned := f.live.Swap(shard, ctx); owned && before.(context.Context).Err() == nil {
		f.t.Errorf("shard %s has two owners", shard)
	}
	f.moves.Add(1)
	return nil
}

func (f *fleet) join(name string, shards []string) (c zkclient.Client, leave func()) {
	c = f.srv.Connect()
	ctx, stop := context.WithCancel(f.t.Context())
	done := start(ctx, valueless(func(ctx context.Context) error { return recipes.NewShards(c, "/s", shards).Run(ctx, name, f.own) }))
	return c, func() {
		stop()
		wantErr(f.t, (<-done).err, context.Canceled)
	}
}

// settle returns how many shards each member has, and how many have moved since the last call.
func (f *fleet) settle(shards []string) (counts map[string]int, moves int) {
	time.Sleep(time.Minute)
	owners := got(recipes.NewShards(f.srv.Connect(), "/s", shards).Owners(f.t.Context())).must(f.t)
	wantEqual(f.t, "shards with an owner", len(owners), len(shards))
	counts = map[string]int{}
	for _, member := range owners {
		counts[member]++
	}
	return counts, int(f.moves.Swap(0))
}

func TestShardsAreEvenAndMoveAsLittleAsTheyCan(t *testing.T) {
	for _, total := range []int{1, 7, 100} {
		inMemory(t, func(t *testing.T, srv *zkmem.Server) {
			const members = 9
			f, shards := &fleet{t: t, srv: srv}, numbers(total)
			var counts map[string]int
			wantMoves := func(alive, want int) {
				t.Helper()
				var moves int
				counts, moves = f.settle(shards)
				shares := slices.Collect(maps.Values(counts))
				wantEqual(t, "moves", moves, want)
				wantEqual(t, "members with shards", len(counts), min(alive, total))
				wantEqual(t, fmt.Sprint("the spread ", counts, " is even"), slices.Max(shares)-slices.Min(shares) <= 1, true)
			}
			var clients []zkclient.Client
			var leaves []func()
			for i := range members {
				c, leave := f.join(fmt.Sprint(members-i), shards)
				clients, leaves = append(clients, c), append(leaves, leave)
				wantMoves(i+1, total/(i+1))
			}
			for i := range members - 1 {
				if i%2 == 0 {
					leaves[i]()
				} else {
					srv.Partition(clients[i].SessionID())
				}
				wantMoves(members-1-i, counts[fmt.Sprint(members-i)])
			}
		})
	}
}

func TestAMemberThatRestartsGetsItsShardsBack(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		f, shards := &fleet{t: t, srv: srv}, numbers(9)
		f.join("a", shards)
		f.join("b", shards)
		crashed, _ := f.join("c", shards)
		f.settle(shards)
		srv.Partition(crashed.SessionID())
		f.join("c", shards)
		counts, moves := f.settle(shards)
		wantEqual(t, "spread and moves", fmt.Sprint(counts, moves), "map[a:3 b:3 c:3] 3")
	})
}

func TestTheListOfShardsCanChangeOneMemberAtATime(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		f, before, after := &fleet{t: t, srv: srv}, numbers(4), numbers(6)
		_, leaveA := f.join("a", before)
		_, leaveB := f.join("b", before)
		f.settle(before)
		leaveA()
		f.join("a", after)
		f.settle(after)
		leaveB()
		f.join("b", after)
		counts, _ := f.settle(after)
		wantEqual(t, "spread", fmt.Sprint(counts), "map[a:3 b:3]")
	})
}

func TestAShardMovesOnlyOnceItsOwnerHasReturned(t *testing.T) {
	everywhere(t, func(t *testing.T, env *zktest.Env) {
		var working atomic.Int64
		owns := make(chan string)
		run := func(ctx context.Context, name string) <-chan outcome[struct{}] {
			s := recipes.NewShards(env.Client(), env.Path("s"), []string{"only"})
			return start(ctx, valueless(func(ctx context.Context) error {
				return s.Run(ctx, name, func(ctx context.Context, _ string, _ *recipes.Hold) error {
					defer working.Add(-1)
					owns <- fmt.Sprint(name, working.Add(1))
					if name == "b" {
						return errJob
					}
					<-ctx.Done()
					time.Sleep(100 * time.Millisecond)
					return ctx.Err()
				})
			}))
		}
		ctx, stop := context.WithCancel(t.Context())
		a := run(ctx, "a")
		wantEqual(t, "owner", <-owns, "a1")
		b := run(t.Context(), "b")
		stop()
		wantEqual(t, "owner", <-owns, "b1")
		wantErr(t, (<-a).err, context.Canceled)
		wantErr(t, (<-b).err, errJob)
		wantEqual(t, "nodes left", len(ephemerals(t, env.Client(), env.Root())), 0)
	})
}

func TestShardsRefuseBadNamesAndEndWithTheirClient(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c, f := srv.Connect(), &fleet{t: t}
		for _, names := range [][]string{nil, {"a", "a"}, {""}, {"a/b"}, {".."}, {"\xff"}, numbers(100_000)} {
			if err := recipes.NewShards(c, "/s", names).Run(t.Context(), "m", f.own); err == nil || errors.Is(err, context.Canceled) {
				t.Errorf("%.40q: got %v", names, err)
			}
		}
		s := recipes.NewShards(c, "/s", numbers(2))
		wantErr(t, s.Run(t.Context(), "", f.own), zk.ErrInvalidPath)
		wantEqual(t, "calls", len(srv.Calls()), 0)
		time.AfterFunc(time.Minute, c.Close)
		wantErr(t, s.Run(t.Context(), "m", f.own), zk.ErrClosing)
	})
}

func TestNobodyHasMuchMoreThanItsShareWhileListsDiffer(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		const members = 10
		f, before, after := &fleet{t: t, srv: srv}, numbers(100), numbers(101)
		leaves := make([]func(), members)
		for i := range leaves {
			_, leaves[i] = f.join(fmt.Sprint(i), before)
		}
		f.join("canary", after)
		f.settle(after)
		for _, list := range [][]string{before, after} {
			for i := range leaves {
				leaves[i]()
				f.settle(after)
				_, leaves[i] = f.join(fmt.Sprint(i), list)
				counts, moves := f.settle(after)
				if most := slices.Max(slices.Collect(maps.Values(counts))); most > 12 || moves > 35 {
					t.Fatalf("%d shards have moved, and the members own %v", moves, counts)
				}
			}
		}
	})
}

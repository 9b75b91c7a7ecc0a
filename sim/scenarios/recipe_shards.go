package scenarios

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim"
)

// shards has members come, and stay unless they give up or are a variant, which leaves after its work.
func shards(roles []Role) sim.Scenario {
	names := []string{"x", "y", "z"}
	return func(w *sim.World) {
		var (
			owning  exclusive
			mu      sync.Mutex
			owned   = map[context.Context]string{} // the member, by the context of each shard that it got
			members = map[string]context.Context{}
			failure error
		)
		play(w, roles, func(a actor) error {
			ctx := a.patience()
			if a.Variant {
				ctx = a.within(a.Works)
			}
			members[a.Name()] = ctx
			go func() { // It runs to the very end, so it is no goroutine to wait for.
				err := recipes.NewShards(a.Client(), "/shards", names).Run(ctx, a.Name(), func(ctx context.Context, shard string, _ *recipes.Hold) error {
					mu.Lock()
					defer mu.Unlock()
					owned[ctx] = a.Name()
					failure = errors.Join(failure, owning.begin(ctx, shard))
					return nil
				})
				mu.Lock()
				defer mu.Unlock()
				if ctx.Err() == nil {
					failure = fmt.Errorf("%s has stopped: %w", a.Name(), err)
				}
			}()
			a.Sleep(2 * LongestRole) // Faults aim at processes that have not returned.
			return nil
		})
		w.Invariant(func() error {
			mu.Lock()
			defer mu.Unlock()
			return failure
		})
		w.Eventually(func() error {
			mu.Lock()
			defer mu.Unlock()
			return checkSpread(len(names), members, owned)
		})
	}
}

func checkSpread(shards int, members map[string]context.Context, owned map[context.Context]string) error {
	counts, total := map[string]int{}, 0
	for name, ctx := range members {
		if ctx.Err() == nil {
			counts[name] = 0
		}
	}
	for ctx, name := range owned {
		if ctx.Err() == nil {
			counts[name]++
			total++
		}
	}
	if shares := slices.Collect(maps.Values(counts)); len(shares) > 0 && (total != shards || slices.Max(shares)-slices.Min(shares) > 1) {
		return fmt.Errorf("%d shards are spread as %v", shards, counts)
	}
	return nil
}

package scenarios

import (
	"context"
	"fmt"
	"math"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim"
)

// counter has each process add its own digit, and then add it again or read.
func counter(roles []Role) sim.Scenario {
	return func(w *sim.World) {
		var h history[int64]
		add := func(ctx context.Context, c *recipes.Counter, delta int64) error {
			var sum int64
			err := h.during(func() (err error) {
				sum, err = c.Add(ctx, delta)
				return err
			}, func(err error) (string, effect[int64]) {
				return fmt.Sprintf("add %d = %d", delta, sum), func(count int64) (int64, bool) {
					return count + delta, err != nil || count+delta == sum
				}
			})
			return unless(err, context.Canceled, recipes.ErrOutcomeUnknown)
		}
		get := func(ctx context.Context, c *recipes.Counter) error {
			began := h.begin()
			got, err := c.Get(ctx)
			h.end(began, fmt.Sprintf("get = %d", got), err, func(count int64) (int64, bool) { return count, count == got })
			return err
		}
		play(w, roles, func(a actor) error {
			c, digit := recipes.NewCounter(a.Client(), "/count"), int64(math.Pow10(a.index))
			if err := add(a.patience(), c, digit); err != nil {
				return err
			}
			a.Sleep(a.Works)
			if a.Variant {
				return get(a.Context(), c)
			}
			return add(a.Context(), c, digit)
		})
		w.Finally(func() error { return get(context.Background(), recipes.NewCounter(w.Admin(), "/count")) })
		w.Finally(h.check)
		leavesNothing(w)
	}
}

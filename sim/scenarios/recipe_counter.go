package scenarios

import (
	"context"
	"fmt"
	"math"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim"
)

// counterRun is one run of a counter scenario.
type counterRun struct{ history[int64] }

func newCounterRun(w *sim.World) *counterRun {
	r := new(counterRun)
	w.Finally(func() error { return r.get(context.Background(), recipes.NewCounter(w.Admin(), "/count")) })
	w.Finally(r.check)
	return r
}

func (r *counterRun) add(ctx context.Context, c *recipes.Counter, delta int64) error {
	var sum int64
	err := r.during(func() (err error) {
		sum, err = c.Add(ctx, delta)
		return err
	}, func(err error) (string, effect[int64]) {
		return fmt.Sprintf("add %d = %d", delta, sum), func(count int64) (int64, bool) {
			return count + delta, err != nil || count+delta == sum
		}
	})
	return unless(err, context.Canceled, recipes.ErrOutcomeUnknown)
}

func (r *counterRun) get(ctx context.Context, c *recipes.Counter) error {
	began := r.begin()
	got, err := c.Get(ctx)
	r.end(began, fmt.Sprintf("get = %d", got), err, func(count int64) (int64, bool) { return count, count == got })
	return err
}

// counter has each process add its own digit, and then add it again or read.
func counter(roles []Role) sim.Scenario {
	return func(w *sim.World) {
		r := newCounterRun(w)
		play(w, roles, func(a actor) error {
			c, digit := recipes.NewCounter(a.Client(), "/count"), int64(math.Pow10(a.index))
			if err := r.add(a.patience(), c, digit); err != nil {
				return err
			}
			a.Sleep(a.Works)
			if a.Variant {
				return r.get(a.Context(), c)
			}
			return r.add(a.Context(), c, digit)
		})
		leavesNothing(w)
	}
}

// sharedCounter has three goroutines of each process add a bit of their own. The last may give up.
func sharedCounter(roles []Role) sim.Scenario {
	return func(w *sim.World) {
		r := newCounterRun(w)
		play(w, roles, func(a actor) error {
			c := recipes.NewCounter(a.Client(), "/count")
			for i, ctx := range []context.Context{a.Context(), a.Context(), a.patience()} {
				a.Go("adder", func() error { return r.add(ctx, c, 1<<(3*a.index+i)) })
			}
			return nil
		})
		w.Eventually(hasEphemerals(w, func() int { return 0 }))
	}
}

package scenarios

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim"
)

// barrier has the first process raise and lower it, while the others pass twice.
func barrier(roles []Role) sim.Scenario {
	return func(w *sim.World) {
		var (
			up        bool // Raise has returned, and Lower has not been called
			processes cast
		)
		surely := func(a actor, move func(context.Context) error) error {
			for {
				if err := move(a.Context()); !errors.Is(err, recipes.ErrOutcomeUnknown) {
					return err
				}
			}
		}
		processes = play(w, roles, func(a actor) error {
			b := recipes.NewBarrier(a.Client(), "/barrier")
			if a.index == 0 {
				if err := surely(a, b.Raise); err != nil {
					return err
				}
				up = true
				a.Sleep(a.Works)
				up = a.Context().Err() != nil
				return surely(a, b.Lower)
			}
			ctx := a.within(longEnough)
			for range 2 {
				wasUp := up
				if err := b.Wait(ctx); err != nil && processes.alive(0) {
					return fmt.Errorf("waited at a lowered barrier: %w", err)
				} else if err == nil && wasUp && up {
					return errors.New("passed a raised barrier")
				}
				a.Sleep(a.Works)
			}
			return nil
		})
		leavesNothing(w)
	}
}

func doubleBarrier(roles []Role) sim.Scenario {
	return func(w *sim.World) {
		var (
			arrived, left int
			rounds        []*recipes.Round
			stranded      error
		)
		processes := play(w, roles, func(a actor) error {
			arrived++
			round, err := recipes.NewDoubleBarrier(a.Client(), "/phase", len(roles)).Enter(a.within(longEnough))
			switch {
			case errors.Is(err, context.Canceled):
				if a.Context().Err() == nil {
					stranded = err
				}
				return nil
			case err != nil:
				return unless(err, recipes.ErrLost)
			case arrived < len(roles) || left > 0:
				return fmt.Errorf("entered when %d of %d had arrived and %d had left", arrived, len(roles), left)
			}
			rounds = append(rounds, round)
			a.Sleep(a.Works)
			if err := unless(round.Leave(a.Context()), recipes.ErrLost); err != nil || a.Context().Err() != nil {
				return err
			}
			left++
			if slices.ContainsFunc(rounds, func(r *recipes.Round) bool { return r.Context().Err() == nil }) {
				return errors.New("left while another works")
			}
			return nil
		})
		w.Finally(func() error {
			for i := range roles {
				if !processes.alive(i) {
					return nil // The others may have to wait for its successor.
				}
			}
			return stranded
		})
		leavesNothing(w)
	}
}

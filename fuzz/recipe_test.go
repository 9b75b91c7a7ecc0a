package fuzz_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/zksim/zksim/fuzz"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/sim/scenarios"
)

// The command line can still override these.
func init() {
	checks := "20"
	if os.Getenv("CI") == "true" {
		checks = "100"
	}
	if err := errors.Join(flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", checks), flag.Set("rapid.nofailfile", "true")); err != nil {
		panic(err)
	}
}

// Many processes act at the same instant, or the schedule would have little to decide.
var (
	durations = rapid.SampledFrom([]time.Duration{0, 0, 0, time.Second, 7 * time.Second, scenarios.LongestRole})
	role      = rapid.Custom(func(rt *rapid.T) scenarios.Role {
		return scenarios.Role{
			Arrives:  durations.Draw(rt, "arrives"),
			Works:    durations.Draw(rt, "works"),
			GivesUp:  rapid.Bool().Draw(rt, "gives up"),
			Patience: durations.Draw(rt, "patience"),
			Variant:  rapid.Bool().Draw(rt, "variant"),
		}
	})
	roles = rapid.SliceOfN(role, 2, 6)
	crowd = rapid.SliceOfN(role, 4, 8)
)

// -rapid.checks and -rapid.seed turn these into a long search.
func TestRecipesAreSafeAndMakeProgress(t *testing.T) {
	for _, recipe := range scenarios.Recipes() {
		t.Run(recipe.Name, func(t *testing.T) {
			rapid.Check(t, func(rt *rapid.T) {
				members := rapid.SampledFrom([]int{1, 3}).Draw(rt, "members")
				fuzz.Simulate(t, rt, recipe.Play(roles.Draw(rt, "roles")), append([]sim.Option{sim.Ensemble(members)}, recipe.Options...)...)
			})
		})
	}
}

// contest has each contender take a Mutex and add its hold to holds, unless it gives up first.
func contest(w *sim.World, contenders []scenarios.Role) (holds *[]*recipes.Hold) {
	holds = new([]*recipes.Hold)
	for i, role := range contenders {
		w.Go(fmt.Sprint("p", i), func(p *sim.Process) error {
			ctx, giveUp := context.WithCancel(p.Context())
			defer giveUp()
			if role.GivesUp {
				p.Go("timer", func() error {
					p.Sleep(role.Patience)
					giveUp()
					return nil
				})
			}
			hold, err := recipes.NewMutex(p.Client(), "/lock").Lock(ctx)
			if errors.Is(err, context.Canceled) {
				return nil
			} else if err != nil {
				return err
			}
			*holds = append(*holds, hold)
			p.Sleep(role.Works)
			_ = hold.Unlock(p.Context()) // Its error says whether the hold was lost meanwhile.
			return nil
		})
	}
	return holds
}

func TestMutexHasOneHolderAtATime(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		contenders := crowd.Draw(rt, "contenders")
		fuzz.Simulate(t, rt, func(w *sim.World) {
			holds := contest(w, contenders)
			w.Invariant(func() error {
				for _, earlier := range (*holds)[:max(len(*holds)-1, 0)] {
					if earlier.Context().Err() == nil {
						return errors.New("two holders")
					}
				}
				return nil
			})
		})
	})
}

// A run in which somebody never returns fails with sim.ErrStuck. There are no
// faults, for a reconnect would wake a waiter that had missed its turn.
func TestNoMutexWaiterSleepsForEver(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		contenders := crowd.Draw(rt, "contenders")
		fuzz.Simulate(t, rt, func(w *sim.World) { contest(w, contenders) }, sim.Faults(0))
	})
}

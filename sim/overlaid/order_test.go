package overlaid

import (
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zksim/zksim/sim"
)

// leftToChance is code as it is really written. It notes each turn of chance,
// and check sees the notes of a process that got to the end.
func leftToChance(check func(notes map[string]string) error) sim.Scenario {
	return func(w *sim.World) {
		for _, name := range []string{"a", "b"} {
			w.Go(name, func(p *sim.Process) error {
				notes := make(map[string]string)
				var mu sync.RWMutex
				var workers sync.WaitGroup
				for _, worker := range []string{"x", "y"} {
					workers.Go(func() {
						time.Sleep(time.Second)
						mu.Lock()
						defer mu.Unlock()
						notes["workers"] += worker
						_, _ = p.Client().Create("/"+name+worker, nil, 0, open)
						time.Sleep(time.Second)
					})
				}
				workers.Wait()

				first, second, third := make(chan int, 1), make(chan int, 1), make(chan int, 1)
				select {
				case first <- 0:
					notes["case"] = "1"
				case second <- 0:
					notes["case"] = "2"
				case third <- 0:
					notes["case"] = "3"
				}
				large := make(map[string]bool)
				for i := range 30 {
					large[fmt.Sprint(i)] = true
				}
				for key := range large {
					notes["large"] += key
				}
				for key := range map[string]bool{"p": true, "q": true, "r": true} {
					notes["keys"] += key
					_, _, _ = p.Client().Exists("/" + key)
				}
				notes["random"] = fmt.Sprint(rand.IntN(1000))
				return check(notes)
			})
		}
	}
}

func TestFindsABugThatNeedsOneCaseAndOrder(t *testing.T) {
	scenario := leftToChance(func(notes map[string]string) error {
		if notes["workers"] == "yx" && notes["case"] == "3" && notes["keys"] == "rpq" {
			return fmt.Errorf("%w: %v", errBug, notes)
		}
		return nil
	})
	f := mustFail(t, scenario)
	wantIs(t, f, errBug)
	if again := mustFail(t, scenario, sim.Replay(f.Token)); again.String()[:len(f.Err.Error())] != f.Err.Error() {
		t.Fatalf("%v\nreplayed as %v", f, again)
	}
}

func TestEveryRunReplays(t *testing.T) {
	// The notes are in the error, which a replay must repeat.
	scenario := leftToChance(func(notes map[string]string) error { return errors.New(fmt.Sprint(notes)) })
	replayEach(t, scenario, inCIOr(3000, 500))
}

func TestATokenReplaysBeforeLazyInitialisersHaveRun(t *testing.T) {
	// Each call stands for a new test binary, where encoding/json, say, has yet to fill its caches.
	afresh := func() sim.Scenario {
		var caches [2]sync.Map
		return alone(func(_ *sim.World, p *sim.Process) error {
			for i := range caches {
				caches[i].Store("key", true) // The first use draws a seed.
				for range rand.N(20) {
					call(p)
				}
				call(p)
			}
			return errBug
		})
	}
	f := mustFail(t, afresh(), noFaults, sim.Seed(1))
	if again := mustFail(t, afresh(), sim.Replay(f.Token)); errors.Is(again.Err, sim.ErrStaleToken) {
		t.Fatal(again)
	}
}

func TestInvariantsAreCheckedAfterEveryTimer(t *testing.T) {
	wantIs(t, mustFail(t, func(w *sim.World) {
		var broken atomic.Bool
		w.Go("a", func(*sim.Process) error {
			time.Sleep(time.Hour)
			broken.Store(true)
			time.Sleep(time.Nanosecond)
			broken.Store(false)
			return nil
		})
		w.Invariant(func() error { return bugIf(broken.Load()) })
	}, noFaults), errBug)
}

func TestRandomIDsFollowTheSeedAndDoNotRepeat(t *testing.T) {
	scenario := func(w *sim.World) {
		for _, name := range []string{"a", "b"} {
			w.Go(name, func(p *sim.Process) error {
				var workers sync.WaitGroup
				errs := make([]error, 2)
				for i := range errs {
					workers.Go(func() {
						time.Sleep(time.Second)
						_, errs[i] = p.Client().Create("/"+cryptorand.Text(), nil, 0, open)
					})
				}
				workers.Wait()
				return errors.Join(errs...)
			})
		}
		w.Finally(func() error {
			children, _, _ := w.Admin().Children("/")
			return fmt.Errorf("%w: %v", errBug, children)
		})
	}
	wantIs(t, mustFail(t, scenario, noFaults), errBug)
	replayEach(t, scenario, 300)
}

func TestWorkersGiveTheSameVerdictAsOne(t *testing.T) {
	scenario := leftToChance(func(notes map[string]string) error { return bugIf(notes["random"] == "7") })
	one, two := mustFail(t, scenario, sim.Runs(5000)), mustFail(t, scenario, sim.Runs(5000), sim.Parallel(2))
	if one.Token != two.Token {
		t.Fatalf("%v\nand with two workers %v", one, two)
	}
}

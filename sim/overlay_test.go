package sim_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/zksim/zksim/sim"
)

func needOverlay(t *testing.T) {
	if _, ok := any(t).(interface{ ZksimSeed(uint64) }); !ok {
		t.Skip(`it needs "zksim test"`)
	}
}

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

func TestOverlayFindsABugThatNeedsOneCaseAndOrder(t *testing.T) {
	needOverlay(t)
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

func TestOverlayReplaysEveryRun(t *testing.T) {
	needOverlay(t)
	// The notes are in the error, which a replay must repeat.
	scenario := leftToChance(func(notes map[string]string) error { return errors.New(fmt.Sprint(notes)) })
	if err := sim.ReplayEach(t, scenario, sim.Runs(10_000)); err != nil {
		t.Fatal(err)
	}
}

func TestOverlayChecksInvariantsAfterEveryTimer(t *testing.T) {
	needOverlay(t)
	wantIs(t, mustFail(t, brokenBetweenTimers(time.Hour, time.Nanosecond), noFaults), errBug)
}

func TestOverlaySkipsNoRun(t *testing.T) {
	needOverlay(t)
	if result := sim.Explore(t, sharingAMutex("a")); result.Failure != nil || result.Skipped > 0 {
		t.Fatal(result, result.Failure)
	}
}

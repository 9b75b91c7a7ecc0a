package sim_test

import (
	"errors"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/zksim/zksim/sim"
)

// sharingAMutex has each process's two goroutines add one to a node. The mutex
// keeps them from each other, but not from the other process.
func sharingAMutex(processes ...string) sim.Scenario {
	return func(w *sim.World) {
		_, _ = w.Admin().Create("/count", []byte{0}, 0, open)
		var tally sync.Mutex
		added := 0
		for _, name := range processes {
			w.Go(name, func(p *sim.Process) error {
				var mu sync.Mutex
				add := func() error {
					mu.Lock()
					defer mu.Unlock()
					data, _, err := p.Client().Get("/count")
					if err == nil {
						_, err = p.Client().Set("/count", []byte{data[0] + 1}, -1)
					}
					tally.Lock()
					defer tally.Unlock()
					if err == nil {
						added++
					}
					return nil
				}
				p.Go("second", add)
				return add()
			})
		}
		w.Finally(func() error {
			if data, _, _ := w.Admin().Get("/count"); int(data[0]) < added {
				return errBug
			}
			return nil
		})
	}
}

func TestAMutexHeldAcrossCallsDoesNotHangTheSearch(t *testing.T) {
	if !leaksGoroutines(t) {
		return
	}
	processors := runtime.GOMAXPROCS(0)
	wantIs(t, mustFail(t, sharingAMutex("a", "b"), sim.Parallel(2)), errBug)

	result := sim.Explore(t, sharingAMutex("a"), sim.Seed(1), sim.Runs(200))
	if result.Failure != nil || result.Runs != 200 || result.Skipped == 0 || result.Skipped > 150 {
		t.Fatal(result, result.Failure)
	}
	wantText(t, result.String(), "skipped", "zksim test")
	if runtime.GOMAXPROCS(0) != processors {
		t.Fatal("GOMAXPROCS was not put back")
	}
}

func TestAMutexHeldAcrossASleepFailsWithAdvice(t *testing.T) {
	if !leaksGoroutines(t) {
		return
	}
	for name, sleep := range map[string]func(*sim.Process){
		"Process.Sleep": func(p *sim.Process) { p.Sleep(time.Second) },
		"time.Sleep":    func(*sim.Process) { time.Sleep(time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			f := mustFail(t, alone(func(_ *sim.World, p *sim.Process) error {
				var mu sync.Mutex
				work := func() error {
					mu.Lock()
					defer mu.Unlock()
					sleep(p)
					return nil
				}
				p.Go("second", work)
				return work()
			}), noFaults)
			wantText(t, f.String(), "goroutine [sync.Mutex.Lock]", "careful_test.go:", "zksim test")
			if errors.Is(f.Err, sim.ErrStuck) {
				t.Fatal(f)
			}
		})
	}
}

func TestRunsThatCannotBeUnwoundDoNotPileUp(t *testing.T) {
	if !leaksGoroutines(t) {
		return
	}
	before := runtime.NumGoroutine()
	result := sim.Explore(t, alone(func(_ *sim.World, p *sim.Process) error {
		var mu sync.Mutex
		work := func() error {
			mu.Lock()
			defer mu.Unlock()
			if _, _, err := p.Client().Get("/"); err != nil {
				time.Sleep(time.Second)
			}
			return nil
		}
		p.Go("second", work)
		return work()
	}), sim.Seed(1), sim.Runs(500))
	if left := runtime.NumGoroutine() - before; result.Failure != nil || result.Runs != 500 || left > 150 {
		t.Fatal(result, result.Failure, left, "goroutines left")
	}
}

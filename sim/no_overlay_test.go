package sim_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// What a search without the overlay cannot control fails at once, and names the line to add.

const lineToAdd = "func TestMain(m *testing.M) { sim.Main(m) }"

func TestAMutexHeldAcrossAWaitAsksForTheOverlay(t *testing.T) {
	if !leaksGoroutines(t) {
		return
	}
	sim.Impatient(t)
	for name, wait := range map[string]func(*sim.Process){
		"a call":        func(p *sim.Process) { _, _, _ = p.Client().Get("/") },
		"Process.Sleep": func(p *sim.Process) { p.Sleep(time.Second) },
		"time.Sleep":    func(*sim.Process) { time.Sleep(time.Second) },
	} {
		t.Run(name, func(t *testing.T) {
			f := mustFail(t, alone(func(_ *sim.World, p *sim.Process) error {
				var mu sync.Mutex
				work := func() error {
					mu.Lock()
					defer mu.Unlock()
					wait(p)
					return nil
				}
				p.Go("second", work)
				return work()
			}))
			wantText(t, f.String(), "goroutine [sync.Mutex.Lock]", "no_overlay_test.go:", lineToAdd)
		})
	}
}

func TestASearchThatPassesLeavesTheProcessorsAlone(t *testing.T) {
	processors := runtime.GOMAXPROCS(0)
	logger := log.New(io.Discard, "", 0)
	sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
		var mu sync.Mutex
		var workers sync.WaitGroup
		for range 4 {
			workers.Go(func() {
				mu.Lock()
				defer mu.Unlock()
				logger.Print("under the mutex")
			})
		}
		workers.Wait()
		_, _, _ = p.Client().Get("/")
		if runtime.GOMAXPROCS(0) != processors {
			return errBug
		}
		return nil
	}))
}

func TestACrashEndsAProcessAtItsCallsAndSleeps(t *testing.T) {
	for name, work := range map[string]func(*sim.Process){
		"Sleep":  func(p *sim.Process) { p.Sleep(time.Second) },
		"Yield":  func(p *sim.Process) { p.Yield() },
		"a call": func(p *sim.Process) { _, _, _ = p.Client().Get("/") },
		"a call with a context": func(p *sim.Process) {
			ctx, cancel := context.WithTimeout(p.Context(), time.Hour)
			defer cancel()
			_, _, _ = p.Client().WithContext(ctx).Get("/")
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := mustFail(t, alone(func(w *sim.World, p *sim.Process) error {
				taken, done, deferred := false, false, false
				defer func() { deferred = p.Context().Err() != nil }()
				w.Finally(func() error {
					if taken && !done && deferred {
						return errBug
					}
					return nil
				})
				_, err := p.Client().Create("/taken", nil, 0, open)
				taken = err == nil
				work(p)
				done = true
				return nil
			}), sim.Faults(1, sim.Crash))
			wantIs(t, f, errBug)
		})
	}
}

func TestCallsThatCannotBeScheduledAreRefused(t *testing.T) {
	for want, scenario := range map[string]sim.Scenario{
		"cannot be scheduled": alone(func(w *sim.World, _ *sim.Process) error {
			_, _, err := w.Server().Connect().Get("/")
			return err
		}),
		"use Process.Client or Process.Dial": alone(func(w *sim.World, p *sim.Process) error {
			conn, _, err := zk.Connect(p.Servers(), time.Minute, zk.WithDialer(w.Server().Dial), zk.WithLogger(p.Logger()))
			if err == nil {
				_, _, err = conn.Get("/")
				conn.Close()
			}
			return err
		}),
		"no request reached the server": alone(func(*sim.World, *sim.Process) error { return nil }),
	} {
		wantText(t, mustFail(t, scenario, sim.Runs(20)).String(), want)
	}
}

func TestAnAssertionEndsTheSearchWithOneFailure(t *testing.T) {
	if os.Getenv("ZKSIM_TEST_CHILD") != "" {
		sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
			if _, _, err := p.Client().Get("/"); err != nil {
				t.Errorf("the assertion: %v", err)
			}
			return nil
		}), sim.Seed(1))
		return
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "ZKSIM_TEST_CHILD=1")
	out, _ := child.CombinedOutput()
	wantText(t, string(out), "FAULT", "ZKSIM_REPLAY=", lineToAdd)
	if strings.Count(string(out), "the assertion") != 1 {
		t.Fatalf("%s", out)
	}
}

func TestTheTestsContextAsksForTheOverlay(t *testing.T) {
	if !leaksGoroutines(t) {
		return
	}
	sim.Impatient(t)
	f := mustFail(t, alone(func(_ *sim.World, p *sim.Process) error {
		_, _, err := p.Client().WithContext(t.Context()).Get("/")
		return err
	}))
	wantText(t, f.String(), "a channel from outside", lineToAdd)
}

func TestCallsWithUUIDsThatRaceReplay(t *testing.T) {
	err := sim.ReplayEach(t, alone(func(_ *sim.World, p *sim.Process) error {
		var workers sync.WaitGroup
		defer workers.Wait()
		for i := range 2 {
			workers.Go(func() {
				name := fmt.Sprintf("/%08x-0000-4000-8000-000000000000-%d", rand.Uint32(), i)
				_, _ = p.Client().Create(name, nil, 0, open)
				if i == 0 {
					p.Yield()
				}
			})
		}
		return nil
	}), sim.Runs(200))
	if err != nil {
		t.Fatal(err)
	}
}

package overlaid

import (
	"context"
	"fmt"
	"iter"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// waits has each way in which a goroutine can wait. Each lasts a second.
var waits = map[string]func(){
	"sleep":   func() { time.Sleep(time.Second) },
	"receive": func() { <-time.After(time.Second) },
	"send": func() {
		c := make(chan int)
		time.AfterFunc(time.Second, func() { <-c })
		c <- 1
	},
	"select": func() {
		select {
		case <-time.After(time.Second):
		case make(chan int) <- 1:
		}
	},
	"mutex": func() {
		var mu sync.Mutex
		mu.Lock()
		time.AfterFunc(time.Second, mu.Unlock)
		mu.Lock()
	},
	"cond": func() {
		cond := sync.NewCond(new(sync.Mutex))
		cond.L.Lock()
		defer cond.L.Unlock()
		time.AfterFunc(time.Second, cond.Signal)
		cond.Wait()
	},
	"WaitGroup": func() {
		var group sync.WaitGroup
		group.Go(func() { time.Sleep(time.Second) })
		group.Wait()
	},
	"context": func() {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		<-ctx.Done()
	},
	"iterator": func() {
		next, stop := iter.Pull(func(func(int) bool) { time.Sleep(time.Second) })
		defer stop()
		next()
	},
}

func TestACrashEndsAProcessWhereItWaits(t *testing.T) {
	for name, wait := range waits {
		t.Run(name, func(t *testing.T) {
			cutShort := 0
			sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
				call(p)
				finished := false
				defer func() {
					if !finished && p.Context().Err() != nil {
						cutShort++
					}
				}()
				wait()
				finished = true
				if p.Context().Err() != nil {
					cutShort -= 1000
				}
				return nil
			}), sim.Faults(1, sim.Crash), sim.Runs(100), sim.Seed(1))
			if cutShort <= 0 {
				t.Fatal("no crash cut the wait short, or a statement followed one:", cutShort)
			}
		})
	}
}

func TestTheDeadReachNobodyAndStartNothing(t *testing.T) {
	sim.Check(t, func(w *sim.World) {
		var acted atomic.Bool
		act := func() { acted.Store(true) }
		w.Go("a", func(p *sim.Process) error {
			conn, _, _ := zk.Connect(p.Servers(), 10*time.Second)
			context.AfterFunc(p.Context(), act)
			time.AfterFunc(time.Minute, act)
			returned := false
			defer func() {
				if !returned {
					panic("a panic in a dead process is nobody's failure")
				}
			}()
			defer func() {
				if p.Context().Err() != nil {
					go act()
					t.Error("a crashed process asserts nothing")
					_, _ = p.Client().Create("/late", nil, 0, open)
					_, _ = conn.Create("/late", nil, 0, open)
				}
			}()
			_, _, _ = conn.Get("/")
			time.Sleep(time.Second)
			returned = true
			return nil
		})
		w.Finally(func() error {
			exists, _, _ := w.Admin().Exists("/late")
			return bugIf(exists || acted.Load())
		})
	}, sim.Faults(1, sim.Crash), sim.Runs(100))
}

var outlivesRuns sync.RWMutex

func TestWhatTheDeadHaveLockedIsFreed(t *testing.T) {
	sim.Check(t, func(w *sim.World) {
		for _, name := range []string{"a", "b"} {
			w.Go(name, func(p *sim.Process) error {
				outlivesRuns.Lock()
				call(p)
				outlivesRuns.Unlock()
				outlivesRuns.RLock()
				call(p)
				outlivesRuns.RUnlock()
				return nil
			})
		}
	}, sim.Runs(200), sim.AcceptLocks(thisPackage))
	if !outlivesRuns.TryLock() {
		t.Fatal("it is still locked")
	}
	outlivesRuns.Unlock()
}

func TestWhatEndsAProgramEndsOnlyTheRun(t *testing.T) {
	for want, misbehave := range map[string]func(){
		"panic: boom":                    func() { go panic("boom") },
		"panic: in a timer":              func() { time.AfterFunc(time.Millisecond, func() { panic("in a timer") }) },
		"exit status 1, after printing":  func() { go log.Fatal("cannot go on") },
		"exit status 3":                  func() { os.Exit(3) },
		"sync: unlock of unlocked mutex": func() { new(sync.Mutex).Unlock() },
		"want 1, got 2":                  func() { t.Errorf("want 1,\n\tgot 2") },
		"it is required":                 func() { t.Fatal("it is required") },
	} {
		scenario := alone(func(_ *sim.World, p *sim.Process) error {
			if _, _, err := p.Client().Get("/"); err != nil {
				misbehave()
			}
			time.Sleep(time.Second)
			return nil
		})
		f := mustFail(t, scenario)
		wantText(t, f.String(), "process a: ", want, "FAULT")
		wantText(t, mustFail(t, scenario, sim.Replay(f.Token)).Err.Error(), f.Err.Error())
	}
}

func TestAnAssertionInACheckIsTheRunsFailure(t *testing.T) {
	f := mustFail(t, alone(func(w *sim.World, p *sim.Process) error {
		w.Finally(func() error {
			t.Error("not so")
			return nil
		})
		call(p)
		return nil
	}))
	wantText(t, f.Err.Error(), "final check 1: not so")
}

func TestOutputIsShownOnlyInTheReport(t *testing.T) {
	if os.Getenv("ZKSIM_TEST_CHILD") != "" {
		t.Chdir(t.TempDir()) // The failure is saved there.
		sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
			log.Print("by log")
			slog.Info("by slog")
			fmt.Println("by fmt")
			t.Log("by t")
			_, _, err := p.Client().Get("/")
			return err
		}), sim.Seed(1))
		return
	}
	child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), "ZKSIM_TEST_CHILD=1")
	out, _ := child.CombinedOutput()
	wantText(t, string(out), "# a: by fmt", " go test -run")
	for _, line := range []string{"by log", "by slog", "by fmt", "by t"} {
		if strings.Count(string(out), line) != 1 {
			t.Errorf("%q is not there once:\n%s", line, out)
		}
	}
}

func TestALeakFailsOnlyIfAskedTo(t *testing.T) {
	leaking := func(leak func(*sim.Process)) sim.Scenario {
		return alone(func(_ *sim.World, p *sim.Process) error {
			go leak(p)
			call(p)
			return nil
		})
	}
	forEver := leaking(func(*sim.Process) { select {} })
	before := runtime.NumGoroutine()
	sim.Check(t, forEver, sim.Runs(100))
	if after := runtime.NumGoroutine(); after > before+3 {
		t.Errorf("%d goroutines became %d", before, after)
	}
	wantText(t, mustFail(t, forEver, sim.NoLeaks()).String(), "left behind", "crash_test.go:")
	sim.Check(t, leaking(func(p *sim.Process) { <-p.Context().Done() }), sim.NoLeaks(), sim.Runs(100))
}

func TestAnExitAtTheEndOfARunLeaksNothing(t *testing.T) {
	sim.Check(t, func(w *sim.World) {
		w.Service("a", func(p *sim.Process) error {
			go func() { select {} }()
			call(p)
			<-p.Context().Done()
			os.Exit(1)
			return nil
		})
	}, sim.NoLeaks(), sim.Runs(20))
}

func TestCleanupsRunWithTheirRun(t *testing.T) {
	began, cleaned := 0, 0
	sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
		began++
		t.Cleanup(func() { cleaned++ })
		call(p)
		return nil
	}), sim.Runs(10), noFaults)
	if cleaned != began || began < 10 {
		t.Fatal(cleaned, began)
	}
}

func TestAnAssertionInACleanupCountsUnlessItsProcessCrashed(t *testing.T) {
	expects := func(satisfied bool) sim.Scenario {
		return alone(func(_ *sim.World, p *sim.Process) error {
			called := false
			t.Cleanup(func() {
				if !called {
					t.Error("a call is missing")
				}
			})
			call(p)
			called = satisfied
			return nil
		})
	}
	wantText(t, mustFail(t, expects(false)).Err.Error(), "cleanup 1: a call is missing")
	wantText(t, mustFail(t, expects(false), sim.NoLeaks()).Err.Error(), "cleanup 1: a call is missing")
	sim.Check(t, expects(true), sim.Runs(100))
	sim.Check(t, expects(true), sim.Runs(100), sim.NoLeaks())
}

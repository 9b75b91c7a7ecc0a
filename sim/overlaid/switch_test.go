package overlaid

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim"
)

// notesOf are the lines of a trace that have some text.
func notesOf(f *sim.Failure, text string) (notes []string) {
	for _, step := range f.Trace {
		for _, note := range step.Notes {
			if strings.Contains(note, text) {
				notes = append(notes, note)
			}
		}
	}
	return notes
}

// claimsTwice has two goroutines look at a flag, pass a point, and set it.
func claimsTwice(point func()) sim.Scenario {
	return alone(func(_ *sim.World, p *sim.Process) error {
		call(p)
		var claims atomic.Int32
		var both sync.WaitGroup
		for range 2 {
			both.Go(func() {
				if claims.Load() == 0 {
					point()
					claims.Add(1)
				}
			})
		}
		both.Wait()
		return bugIf(claims.Load() > 1)
	})
}

func TestASwitchCanComeAtAnyPoint(t *testing.T) {
	live := t.Context()
	_, cancel := context.WithCancel(context.Background())
	_, cancelTimeout := context.WithTimeout(context.Background(), time.Hour)
	cancel()
	cancelTimeout()
	for name, point := range map[string]func(){
		"Mutex":   func() { new(sync.Mutex).Lock() },
		"RWMutex": func() { new(sync.RWMutex).RLock() },
		"TryLock": func() { new(sync.Mutex).TryLock() },
		"send":    func() { make(chan int, 1) <- 1 },
		"close":   func() { close(make(chan int)) },
		"go":      func() { go func() {}() },
		"file":    func() { _ = os.Remove(filepath.Join(os.DevNull, "none")) },
		"stat":    func() { _, _ = os.Stat(os.DevNull) },
		"print":   func() { fmt.Print("") },
		"log":     func() { log.New(new(strings.Builder), "", 0).Print() },
		"slog":    func() { slog.New(slog.NewTextHandler(io.Discard, nil)).Info("") },
		"Map":     func() { new(sync.Map).Store(1, 1) },
		"Err":     func() { _ = live.Err() },
		"cancel":  cancel,
		"timeout": cancelTimeout,
		"select": func() {
			select {
			case <-make(chan int):
			case make(chan int, 1) <- 1:
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := mustFail(t, claimsTwice(point), noFaults)
			if notes := notesOf(f, "gives way"); len(notes) != 1 || !strings.Contains(notes[0], "switch_test.go:") {
				t.Errorf("want one switch, with its line: %v", f)
			}
			wantIs(t, mustFail(t, claimsTwice(point), sim.Replay(f.Token)), errBug)
			sim.Check(t, claimsTwice(point), noFaults, sim.Without(sim.Switches), sim.Runs(50))
		})
	}
}

func TestAReportHasNoQuirkOrStallThatItDoesNotNeed(t *testing.T) {
	for seed := range uint64(inCIOr(100, 20)) {
		f := mustFail(t, alone(func(_ *sim.World, p *sim.Process) error {
			for i := range 6 {
				if _, err := p.Client().Create("/"+string(rune('a'+i)), nil, 0, open); err != nil && i == 5 {
					return errBug
				}
			}
			return nil
		}), sim.Seed(seed), sim.StockClient(), sim.Ensemble(1))
		if text := f.String(); strings.Contains(text, "FAULT stall") || strings.Contains(text, "gives way") || strings.Contains(text, "wall clock") {
			t.Fatal(text)
		}
	}
}

func TestASwitchCanComeJustBeforeCondWait(t *testing.T) {
	losesAWakeUp := alone(func(_ *sim.World, p *sim.Process) error {
		call(p)
		var isReady atomic.Bool
		cond := sync.NewCond(new(sync.Mutex))
		together(func() {
			cond.L.Lock()
			defer cond.L.Unlock()
			for !isReady.Load() {
				cond.Wait()
			}
		}, func() {
			isReady.Store(true)
			cond.Broadcast()
		})
		return nil
	})
	if f := sim.Explore(t, losesAWakeUp, noFaults, sim.Seed(1)).Failure; f == nil || !errors.Is(f.Err, sim.ErrStuck) {
		t.Fatalf("want a stuck run, got %v", f)
	}
}

func together(jobs ...func()) {
	var all sync.WaitGroup
	for _, job := range jobs {
		all.Go(job)
	}
	all.Wait()
}

func TestARaceIsReportedWithNoFault(t *testing.T) {
	for seed := range uint64(20) {
		if f := mustFail(t, claimsTwice(func() { make(chan int, 1) <- 1 }), sim.Seed(seed+1)); strings.Contains(f.String(), "FAULT") {
			t.Fatal(f)
		}
	}
}

// writesUnfenced has holders look at their hold, and then write to a file.
func writesUnfenced(t *testing.T) sim.Scenario {
	name := filepath.Join(t.TempDir(), "state")
	return func(w *sim.World) {
		var newest int64
		for _, process := range []string{"a", "b"} {
			w.Go(process, func(p *sim.Process) error {
				hold, err := recipes.NewMutex(p.Client(), "/lock").Lock(p.Context())
				if err != nil {
					return err
				}
				defer func() { _ = hold.Unlock(p.Context()) }()
				for i := 0; i < 3 && hold.Context().Err() == nil; i++ {
					_ = os.WriteFile(name, nil, 0o600)
					if hold.Fence() < newest {
						return errBug
					}
					newest = hold.Fence()
					time.Sleep(time.Second)
				}
				return nil
			})
		}
	}
}

func TestAPauseCanBeginAtAFileAndAStallIsWithinALeasesMargin(t *testing.T) {
	f := mustFail(t, writesUnfenced(t), sim.Faults(1, sim.Pause))
	wantText(t, f.String(), "FAULT pause for", "switch_test.go:")
	wantIs(t, mustFail(t, writesUnfenced(t), sim.Replay(f.Token)), errBug)
	sim.Check(t, writesUnfenced(t), sim.Runs(500))
}

// longestGaps notes how late a process's timers come.
func longestGaps(longest, closest *time.Duration) sim.Scenario {
	return alone(func(_ *sim.World, p *sim.Process) error {
		call(p)
		var lastEnd time.Time
		for range 300 {
			began, fired := time.Now(), make(chan struct{})
			time.AfterFunc(100*time.Millisecond, func() { close(fired) })
			<-fired
			if late := time.Since(began) - 100*time.Millisecond; late > 20*time.Millisecond {
				*longest, *closest, lastEnd = max(*longest, late), min(*closest, began.Sub(lastEnd)), time.Now()
			}
			if time.Since(began) == 100*time.Millisecond && began.UnixMilli()/100%10 == 0 {
				p.Yield()
			}
		}
		return nil
	})
}

func TestStallsAreShortAndApartAndAPauseHoldsTimers(t *testing.T) {
	longest, closest := time.Duration(0), time.Hour
	sim.Check(t, longestGaps(&longest, &closest), sim.Seed(1), sim.Faults(1, sim.Disconnect), sim.Ensemble(1), sim.Runs(300))
	if longest < 300*time.Millisecond || longest > 400*time.Millisecond || closest < 9500*time.Millisecond || closest == time.Hour {
		t.Errorf("stalls are up to %v long, and %v apart", longest, closest)
	}
	longest = 0
	sim.Check(t, longestGaps(&longest, &closest), sim.Seed(1), sim.Faults(1, sim.Disconnect), sim.Without(sim.Stalls), sim.Runs(100))
	if longest != 0 {
		t.Errorf("with no stalls a timer is %v late", longest)
	}
	sim.Check(t, longestGaps(&longest, &closest), sim.Seed(1), sim.Faults(1, sim.Pause), sim.Runs(100))
	if longest < 10*time.Second {
		t.Errorf("in a pause a timer is only %v late", longest)
	}
}

var loggersLock sync.Mutex

func TestAPausedProcessHoldsUpNoCheckAndNoOtherProcess(t *testing.T) {
	sim.Check(t, func(w *sim.World) {
		var state sync.Mutex
		w.Invariant(func() error {
			state.Lock()
			defer state.Unlock()
			return nil
		})
		work := func(p *sim.Process, locks ...*sync.Mutex) {
			call(p)
			for _, lock := range locks {
				lock.Lock()
				defer lock.Unlock()
			}
			go func() {}()
		}
		w.Go("a", func(p *sim.Process) error {
			for range 3 {
				work(p, &state, &loggersLock)
			}
			return nil
		})
		w.Driver("b", func(p *sim.Process) error {
			began := time.Now()
			for range 5 {
				work(p, &loggersLock)
				time.Sleep(100 * time.Millisecond)
			}
			return bugIf(time.Since(began) > 2*time.Second)
		})
	}, sim.Faults(2, sim.Pause), sim.Ensemble(1), sim.Runs(500))
}

func TestAStalledWaiterForALockHoldsUpNoCheck(t *testing.T) {
	sim.Check(t, func(w *sim.World) {
		var state sync.Mutex
		w.Invariant(func() error {
			state.Lock()
			defer state.Unlock()
			return nil
		})
		work := func() {
			news := make(chan int, 2)
			state.Lock()
			news <- 1
			state.Unlock()
			news <- 2
		}
		w.Go("a", func(p *sim.Process) error {
			for range 3 {
				call(p)
				together(work, work, work)
			}
			return nil
		})
	}, sim.Seed(1), sim.Runs(3000))
}

var packageLogger = log.New(new(strings.Builder), "", 0)

func TestAStallInALoggerIsNoContention(t *testing.T) {
	sim.Check(t, func(w *sim.World) {
		work := func() {
			loggersLock.Lock()
			defer loggersLock.Unlock()
			packageLogger.Print()
		}
		for _, name := range []string{"a", "b"} {
			w.Go(name, func(p *sim.Process) error {
				for range 3 {
					time.Sleep(time.Second)
					together(work, work)
					call(p)
				}
				return nil
			})
		}
	}, sim.Seed(1))
}

func TestAProcessThatCrashesInAPauseDoesNothingMore(t *testing.T) {
	sim.Check(t, func(w *sim.World) {
		var hasActed, wasPaused atomic.Bool
		w.Go("a", func(p *sim.Process) error {
			act := func() { hasActed.CompareAndSwap(false, p.Context().Err() != nil) }
			var lock sync.Mutex
			cond, news := sync.NewCond(&lock), make(chan int)
			go func() { <-news; act() }()
			go func() { lock.Lock(); defer lock.Unlock(); cond.Wait(); act() }()
			time.AfterFunc(time.Second, act)
			call(p)
			began := time.Now()
			defer func() { wasPaused.Store(p.Context().Err() != nil && time.Since(began) > 3*time.Second) }()
			cond.Signal()
			go act()
			close(news)
			time.Sleep(2 * time.Second)
			act()
			return nil
		})
		w.Finally(func() error { return bugIf(hasActed.Load()) })
		w.Sometimes("it crashes in a pause", wasPaused.Load)
	}, sim.Seed(1), sim.Faults(2, sim.Pause, sim.Crash), sim.Ensemble(1), sim.Runs(2000))
}

func TestTimePassesWhileAProcessIsBusy(t *testing.T) {
	var lock sync.Mutex
	for name, spin := range map[string]func(*sim.Process){
		"Gosched":   func(*sim.Process) { runtime.Gosched() },
		"the clock": func(*sim.Process) { _ = time.Now() },
		"a lock":    func(*sim.Process) { lock.Lock(); defer lock.Unlock() },
		"Yield":     (*sim.Process).Yield,
		"a call":    call,
	} {
		t.Run(name, func(t *testing.T) {
			sim.Check(t, func(w *sim.World) {
				var isDone atomic.Bool
				w.Go("spinner", func(p *sim.Process) error {
					for !isDone.Load() {
						spin(p)
					}
					return nil
				})
				w.Driver("sleeper", func(p *sim.Process) error {
					call(p)
					p.Sleep(30 * time.Second)
					isDone.Store(true)
					return nil
				})
			}, sim.Runs(5), sim.Seed(1))
		})
	}
}

func TestTimePassesInASpinUnderALock(t *testing.T) {
	sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
		call(p)
		new(sync.Mutex).Lock()
		for end := time.Now().Add(time.Millisecond); time.Now().Before(end); {
			continue
		}
		return nil
	}), noFaults, sim.Runs(2))
}

func TestWorkThatEndsIsNotTakenForASpin(t *testing.T) {
	sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
		call(p)
		began, news := time.Now(), make(chan int, 1)
		for range 500_000 {
			news <- 1
			<-news
		}
		return bugIf(time.Since(began) > time.Second)
	}), noFaults, sim.Runs(1))
}

// claimer has the race of claimsTwice, unless it is guarded.
type claimer struct {
	guarded bool
	guard   sync.Mutex
	claims  atomic.Int32
}

func (c *claimer) claim() error {
	if c.guarded {
		c.guard.Lock()
		defer c.guard.Unlock()
	}
	if c.claims.Load() > 0 {
		return nil
	}
	make(chan int, 1) <- 1
	return bugIf(c.claims.Add(1) > 1)
}

func TestGoroutinesOfDifferentStepsRace(t *testing.T) {
	afterReplies := func(w *sim.World, c *claimer) {
		w.Go("p", func(p *sim.Process) error {
			var errs [2]error
			together(func() { call(p); errs[0] = c.claim() }, func() { call(p); errs[1] = c.claim() })
			return errors.Join(errs[:]...)
		})
	}
	atTheirStart := func(w *sim.World, c *claimer) {
		w.Go("p", func(p *sim.Process) error {
			call(p)
			p.Go("one", c.claim)
			p.Go("other", c.claim)
			return nil
		})
	}
	asHandlers := func(w *sim.World, c *claimer) {
		w.Service("db", func(*sim.Process) error {
			return http.ListenAndServe(":80", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { _ = c.claim() }))
		})
		for _, name := range []string{"one", "other"} {
			w.Go(name, func(p *sim.Process) error {
				call(p)
				if reply, err := http.Get("http://db/"); err == nil {
					return reply.Body.Close()
				}
				return nil
			})
		}
		w.Invariant(func() error { return bugIf(c.claims.Load() > 1) })
	}
	for name, build := range map[string]func(*sim.World, *claimer){"replies": afterReplies, "starts": atTheirStart, "requests": asHandlers} {
		t.Run(name, func(t *testing.T) {
			racy := func(w *sim.World) { build(w, new(claimer)) }
			f := mustFail(t, racy, noFaults, sim.Runs(3000))
			if len(notesOf(f, "no processor")) != 1 || len(notesOf(f, "gives way")) != 1 {
				t.Errorf("want one late start and one switch: %v", f)
			}
			wantIs(t, mustFail(t, racy, sim.Replay(f.Token)), errBug)
			sim.Check(t, func(w *sim.World) { build(w, &claimer{guarded: true}) }, sim.Runs(200))
		})
	}
}

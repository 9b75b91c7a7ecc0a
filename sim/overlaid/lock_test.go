package overlaid

import (
	"context"
	"fmt"
	"log"
	"os/signal"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-zookeeper/zk"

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

func TestAMutexHeldAcrossCallsHidesNoBug(t *testing.T) {
	wantIs(t, mustFail(t, sharingAMutex("a", "b")), errBug)
	sim.Check(t, sharingAMutex("a"))
}

func TestAWaiterForAMutexIsNotStarved(t *testing.T) {
	sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
		var mu sync.Mutex
		done := false
		p.Go("waiter", func() error {
			mu.Lock()
			defer mu.Unlock()
			done = true
			return nil
		})
		for finished := false; !finished; {
			mu.Lock()
			call(p)
			finished = done
			mu.Unlock()
		}
		return nil
	}), noFaults, sim.Runs(200))
}

func TestAReadLockTakenTwiceDeadlocksWithAWriter(t *testing.T) {
	f := mustFail(t, alone(func(_ *sim.World, p *sim.Process) error {
		var mu sync.RWMutex
		p.Go("writer", func() error {
			mu.Lock()
			defer mu.Unlock()
			return nil
		})
		for range 2 {
			mu.RLock()
			defer mu.RUnlock()
			call(p)
		}
		return nil
	}), noFaults)
	wantIs(t, f, sim.ErrStuck)
}

func TestACheckThatNeedsAHeldMutexSaysSo(t *testing.T) {
	f := mustFail(t, alone(func(w *sim.World, p *sim.Process) error {
		var mu sync.Mutex
		w.Invariant(func() error {
			mu.Lock()
			defer mu.Unlock()
			return nil
		})
		mu.Lock()
		defer mu.Unlock()
		call(p)
		return nil
	}))
	wantText(t, f.String(), "invariant 1", "it needs a mutex")
}

var (
	sharedLogger  sync.Mutex
	lazyChannel   = sync.OnceValue(func() chan struct{} { return make(chan struct{}, 1) })
	pooledTimers  = sync.Pool{New: func() any { return time.NewTimer(time.Hour) }}
	outsideWorker = func() chan chan int {
		requests := make(chan chan int)
		go func() {
			for reply := range requests {
				runtime.Gosched()
				reply <- 1
			}
		}()
		return requests
	}()
)

func useWhatIsShared() {
	sharedLogger.Lock()
	runtime.Gosched()
	sharedLogger.Unlock()
	timer := pooledTimers.Get().(*time.Timer)
	timer.Reset(time.Microsecond)
	<-timer.C
	timer.Reset(time.Hour)
	pooledTimers.Put(timer)
}

// untidy is correct, but logs, locks, leaks, polls, and shares things with the rest of the program.
func untidy(t *testing.T) sim.Scenario {
	return func(w *sim.World) {
		for _, name := range []string{"a", "b"} {
			w.Go(name, func(*sim.Process) error {
				conn, _, err := zk.Connect([]string{"zookeeper"}, 10*time.Second)
				if err != nil {
					return err
				}
				var mu sync.Mutex
				var polls atomic.Int32
				for range 2 {
					go func() {
						for range time.Tick(time.Second) {
							mu.Lock()
							_, _, err := conn.Get("/")
							log.Print("polled: ", err)
							useWhatIsShared()
							mu.Unlock()
							polls.Add(1)
						}
					}()
				}
				select {
				case lazyChannel() <- struct{}{}:
					<-lazyChannel()
				case <-t.Context().Done():
				}
				for polls.Load() < 4 {
					time.Sleep(100 * time.Millisecond)
				}
				fmt.Println("done")
				return nil
			})
		}
	}
}

func TestUntidyProgramsPassBesideABusyTest(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	var neighbours sync.WaitGroup
	defer neighbours.Wait()
	defer stop()
	for range 2 {
		neighbours.Go(func() {
			for ctx.Err() == nil {
				useWhatIsShared()
				runtime.KeepAlive(make([]byte, 64<<10))
			}
		})
	}
	for range 20 {
		if result := sim.Explore(t, untidy(t), sim.Runs(25), sim.AcceptLocks(thisPackage)); result.Failure != nil {
			t.Fatal(result, result.Failure)
		}
	}
}

func TestAChannelOutlivesTheRunThatMadeIt(t *testing.T) {
	var made []chan struct{} // As a context makes its own, at first use.
	sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
		made = append(made, make(chan struct{}))
		call(p)
		return nil
	}), sim.Runs(200))
	runtime.GC()
	for range 2000 { // Plain bubbles take the memory of the runs'.
		synctest.Test(t, func(*testing.T) {})
	}
	for _, c := range made {
		close(c)
		select {
		case <-c:
		case <-t.Context().Done():
		}
	}
}

func TestAContextFromOutsideCallsNothingOfARunThatIsOver(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var called atomic.Bool
	sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
		context.AfterFunc(ctx, func() { called.Store(true) })
		call(p)
		return nil
	}), sim.Runs(5))
	cancel()
	time.Sleep(20 * time.Millisecond)
	if called.Load() {
		t.Fatal("a dead process's function ran outside the simulation")
	}
}

func TestAProcessLeavesTheTestsSignalsAlone(t *testing.T) {
	sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
		signal.Ignore(syscall.SIGALRM)
		defer signal.Reset(syscall.SIGTERM)
		call(p)
		return nil
	}), sim.Runs(5))
	if signal.Ignored(syscall.SIGALRM) {
		t.Fatal("the test now ignores a signal")
	}
}

func TestAStepWaitsForAWorkerOutsideTheRun(t *testing.T) {
	sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
		call(p)
		began, reply := time.Now(), make(chan int)
		outsideWorker <- reply
		<-reply
		return bugIf(time.Since(began) > 0)
	}), noFaults)
}

func TestAWorkerThatAnEarlierRunStartedIsNamed(t *testing.T) {
	lazyWorker := sync.OnceValue(func() chan int {
		work := make(chan int)
		go func() {
			for {
				<-work
			}
		}()
		return work
	})
	f := mustFail(t, alone(func(_ *sim.World, p *sim.Process) error {
		call(p)
		lazyWorker() <- 1
		return nil
	}))
	wantText(t, f.String(), "a channel that was made outside this run", "lock_test.go:", "something outlives a run")
}

func TestATickerDoesNotHideALostWakeUp(t *testing.T) {
	f := mustFail(t, alone(func(_ *sim.World, p *sim.Process) error {
		_, _, events, err := p.Client().ExistsW("/never")
		for ticks := time.Tick(10 * time.Millisecond); err == nil; {
			select {
			case <-events:
				return nil
			case <-ticks:
			}
		}
		return err
	}), sim.StuckAfter(time.Hour))
	wantIs(t, f, sim.ErrStuck)
	wantText(t, f.String(), "a waits at lock_test.go:", "fires only if the node is created")
}

package overlaid

import (
	"math/rand/v2"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zksim/zksim/sim"
)

//go:noinline
func growStack(depth int) int {
	var frame [128]int
	frame[depth%len(frame)] = depth
	if depth == 0 {
		return 0
	}
	return growStack(depth-1) + frame[(depth+1)%len(frame)]
}

// endlessWaits are all the ways to wait for good. Those on channels give the runtime a pointer into the stack.
func endlessWaits() []func() {
	var (
		lock, condLock sync.Mutex
		readers        sync.RWMutex
		group          sync.WaitGroup
	)
	in, out, cond := make(chan [4]*int), make(chan [4]*int), sync.NewCond(&condLock)
	lock.Lock()
	readers.Lock()
	group.Add(1)
	return []func(){
		func() { runtime.KeepAlive(<-in) },
		func() { out <- [4]*int{new(int)} },
		func() {
			select {
			case value := <-in:
				runtime.KeepAlive(value)
			case out <- [4]*int{new(int)}:
			case at := <-time.After(time.Hour):
				runtime.KeepAlive(at)
			}
		},
		func() { time.Sleep(time.Hour) },
		func() { select {} },
		func() { <-chan int(nil) },
		lock.Lock, readers.RLock, group.Wait,
		func() {
			condLock.Lock()
			defer condLock.Unlock()
			cond.Wait()
		},
	}
}

func TestKillUnderConstantCollection(t *testing.T) {
	defer debug.SetGCPercent(debug.SetGCPercent(1))
	var isOver atomic.Bool
	var collector sync.WaitGroup
	defer collector.Wait()
	defer isOver.Store(true)
	collector.Go(func() {
		for !isOver.Load() {
			runtime.GC()
		}
	})
	var started, unwound atomic.Int32
	sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
		all := endlessWaits()
		for i, wait := range all {
			started.Add(1)
			go func() {
				defer unwound.Add(1)
				defer all[(i+1)%len(all)]() // It is killed a second time.
				defer runtime.GC()          // This one looks where the one before has freed the old stack.
				defer runtime.GC()
				defer growStack(400)
				growStack(50 * rand.IntN(3)) // A large stack may be shrunk while it waits.
				wait()
			}()
		}
		call(p)
		return nil
	}), sim.Faults(1, sim.Crash), sim.Runs(inCIOr(40, 10)))
	if started.Load() == 0 || started.Load() != unwound.Load() {
		t.Errorf("%d goroutines were started, and %d unwound", started.Load(), unwound.Load())
	}
}

func TestACrashEndsAGoroutineThatWasAboutToStartLate(t *testing.T) {
	paths := []string{"/1", "/2", "/3", "/4"}
	sim.Check(t, func(w *sim.World) {
		var hasOutlived atomic.Bool
		w.Invariant(func() error { return bugIf(hasOutlived.Load()) })
		w.Go("a", func(p *sim.Process) error {
			var watchers sync.WaitGroup
			for _, path := range paths {
				_, _, changed, _ := p.Client().ExistsW(path)
				watchers.Go(func() {
					<-changed
					hasOutlived.CompareAndSwap(false, p.Context().Err() != nil)
				})
			}
			for _, path := range paths {
				_, _ = p.Client().Create(path, nil, 0, open)
			}
			watchers.Wait()
			return nil
		})
	}, sim.Seed(1), sim.Faults(1, sim.Crash), sim.Ensemble(1), sim.Runs(2000))
}

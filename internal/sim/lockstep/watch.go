package lockstep

import (
	"sync/atomic"
	"time"

	"github.com/zksim/zksim/internal/sim/goruntime"
)

// Watch times the turns of one run's programs, from outside the run. The zero value is ready.
type Watch struct {
	// IsAlone is set if no other run is under way, so that a processor is idle.
	IsAlone bool

	awaited atomic.Pointer[child]
	turns   atomic.Uint64

	seen   uint64 // of turns
	waited time.Duration
}

// await lasts until its result is called.
func (w *Watch) await(c *child) (end func()) {
	w.turns.Add(1)
	w.awaited.Store(c)
	return func() { w.awaited.Store(nil) }
}

// Look follows each tick, and reports whether the run is waiting for a program. One that takes too
// long is made to print its stacks, and end. A stop of the whole machine adds nothing, as it has no ticks.
func (w *Watch) Look(tick time.Duration) bool {
	const timeToQuit = 2 * time.Second
	c, turns := w.awaited.Load(), w.turns.Load()
	if turns != w.seen {
		w.seen, w.waited = turns, 0
	}
	if c == nil {
		return false
	}
	w.waited += tick
	switch {
	case w.waited > goruntime.BusyLimit+timeToQuit:
		c.kill()
	case w.waited > goruntime.BusyLimit && !c.hasHung.Swap(true):
		c.quit()
	}
	return true
}

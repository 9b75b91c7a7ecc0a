package sim

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// garbageLimit is how many bytes a solo search allocates between collections.
const garbageLimit = 64 << 20

// soloTurn is held by the one search that has the runtime to itself.
var soloTurn sync.Mutex

// solo runs the whole program on one processor, and collects garbage only
// between runs, so that goroutines take their turns in a repeatable order.
type solo struct {
	mu        sync.Mutex
	restore   func() // nil unless entered
	collected uint64
}

// enter reports whether the search was not solo before.
func (s *solo) enter() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.restore != nil {
		return false
	}
	soloTurn.Lock()
	processors, percent := runtime.GOMAXPROCS(1), debug.SetGCPercent(-1)
	s.restore = func() {
		runtime.GOMAXPROCS(processors)
		debug.SetGCPercent(percent)
		soloTurn.Unlock()
	}
	s.collected = allocated()
	return true
}

func (s *solo) leave() {
	if s.restore != nil {
		s.restore()
	}
}

// collect precedes each run, and reports whether that will be solo.
func (s *solo) collect() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.restore == nil {
		return false
	}
	if total := allocated(); total-s.collected > garbageLimit {
		runtime.GC()
		s.collected = total
	}
	return true
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

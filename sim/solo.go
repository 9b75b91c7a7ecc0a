package sim

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// garbageLimit is how many bytes a solo search allocates between collections.
const garbageLimit = 128 << 20

// soloTurn is held by the one search that has the runtime to itself.
var soloTurn sync.Mutex

// solo runs the whole program on one processor, and collects garbage only
// between runs, so that goroutines take their turns in a repeatable order.
type solo struct {
	mu        sync.Mutex
	restore   func() // nil unless entered
	collected uint64
}

func (s *solo) enter() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.restore != nil {
		return
	}
	soloTurn.Lock()
	processors, percent := runtime.GOMAXPROCS(1), debug.SetGCPercent(-1)
	s.restore = func() {
		runtime.GOMAXPROCS(processors)
		debug.SetGCPercent(percent)
		soloTurn.Unlock()
	}
}

func (s *solo) leave() {
	if s.restore != nil {
		s.restore()
	}
}

func (s *solo) collect() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.restore == nil {
		return
	}
	allocated := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	if metrics.Read(allocated); allocated[0].Value.Uint64()-s.collected > garbageLimit {
		runtime.GC()
		s.collected = allocated[0].Value.Uint64()
	}
}

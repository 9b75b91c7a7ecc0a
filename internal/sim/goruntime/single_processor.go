package goruntime

import (
	"runtime"
	"runtime/metrics"
	"sync"
)

// garbageLimit is how many bytes a search on one processor allocates between collections.
const garbageLimit = 64 << 20

// runtimeTurn is held by the one search that has the runtime to itself.
var runtimeTurn sync.Mutex

// SingleProcessor runs the whole program on one processor, and collects garbage
// between runs, so that without the overlay goroutines take their turns in a
// repeatable order. The collector stays on, for the sake of other tests.
type SingleProcessor struct {
	mu        sync.Mutex
	restore   func() // nil unless entered
	collected uint64
}

// Enter may be called more than once.
func (s *SingleProcessor) Enter() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.restore != nil {
		return
	}
	runtimeTurn.Lock()
	processors, drop := runtime.GOMAXPROCS(1), Ballast(2*garbageLimit/BallastBlock)
	runtime.GC()
	s.restore = func() {
		runtime.GOMAXPROCS(processors)
		drop()
		runtimeTurn.Unlock()
	}
	s.collected = allocated()
}

// Leave gives the runtime back.
func (s *SingleProcessor) Leave() {
	if s.restore != nil {
		s.restore()
	}
}

// Entered reports whether Enter was called.
func (s *SingleProcessor) Entered() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.restore != nil
}

// Collect precedes each run.
func (s *SingleProcessor) Collect() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.restore == nil {
		return
	}
	if total := allocated(); total-s.collected > garbageLimit {
		runtime.GC()
		s.collected = total
	}
}

func allocated() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/allocs:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

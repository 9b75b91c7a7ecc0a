package flow

import (
	"sync"
	"time"
)

// Size is that of a node.
type Size struct{ Data, Children int32 }

// Sizes remembers those that were seen a moment ago, which spares a read the round trip to find out.
// The zero value is empty.
type Sizes struct {
	mu     sync.Mutex
	byPath map[string]Size
	since  time.Time // of the oldest
}

// Note is told a node's size.
func (s *Sizes) Note(path string, size Size) {
	const mostNodes = 4096
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isStale() || len(s.byPath) == mostNodes {
		s.byPath, s.since = make(map[string]Size), time.Now()
	}
	s.byPath[path] = size
}

// Of returns a node's size, if that is known.
func (s *Sizes) Of(path string) (size Size, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	size, ok = s.byPath[path]
	return size, ok && !s.isStale()
}

func (s *Sizes) isStale() bool { return time.Since(s.since) > time.Second/2 }

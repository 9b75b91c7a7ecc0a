package flow

import (
	"sync"
	"time"
)

// Sizes remembers how much data some nodes had a moment ago, which spares a read the round trip to find out.
// The zero value is empty.
type Sizes struct {
	mu     sync.Mutex
	byPath map[string]int
	since  time.Time // of the oldest
}

// Note is told a node's size.
func (s *Sizes) Note(path string, size int) {
	const mostNodes = 4096
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.isStale() || len(s.byPath) == mostNodes {
		s.byPath, s.since = make(map[string]int), time.Now()
	}
	s.byPath[path] = size
}

// Take returns a size once, since a second read may well follow a change.
func (s *Sizes) Take(path string) (size int, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	size, ok = s.byPath[path]
	delete(s.byPath, path)
	return size, ok && !s.isStale()
}

func (s *Sizes) isStale() bool { return time.Since(s.since) > time.Second }

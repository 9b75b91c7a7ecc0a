package memo

import (
	"sync"
	"time"
)

// Spacing spreads out what many goroutines of a client would do at once. The zero value is ready.
type Spacing struct {
	mu   sync.Mutex
	next time.Time
}

// Book returns how long to wait for a slot of the given length that is nobody else's.
func (s *Spacing) Book(length time.Duration) time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	wait := max(time.Until(s.next), 0)
	s.next = time.Now().Add(wait + length)
	return wait
}

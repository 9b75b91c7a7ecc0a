package ensemble

import (
	"sync"
	"sync/atomic"
	"testing"
)

// slot is to have one user at a time, and has a flaw: its check and its act are two lock sections.
type slot struct {
	mu    sync.Mutex
	users int
}

func (s *slot) isFree() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.users == 0
}

func (s *slot) add(change int) (users int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.users += change
	return s.users
}

func TestTwinGoroutineComesBetweenTwoLockSections(t *testing.T) {
	const mostTries = 200_000_000 // Seconds of work, so that preemption is enough where there is one core.
	var (
		s        slot
		tries    atomic.Int64
		isShared atomic.Bool
		both     sync.WaitGroup
	)
	for range 2 {
		both.Go(func() {
			for !isShared.Load() && tries.Add(1) < mostTries {
				if !s.isFree() {
					continue
				}
				if s.add(1) > 1 {
					isShared.Store(true)
				}
				s.add(-1)
			}
		})
	}
	both.Wait()
	t.Logf("%d tries", tries.Load())
	if !isShared.Load() {
		t.Error("the slot never had two users")
	}
}

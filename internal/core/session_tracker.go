package core

import (
	"cmp"
	"slices"
	"time"
)

// sessionTracker has the live sessions, and knows when each times out.
type sessionTracker struct {
	tick       time.Duration
	live       map[int64]*Session
	unpinned   int           // how many of them can time out
	nextExpiry time.Duration // none does before this
}

func newSessionTracker(tick time.Duration) sessionTracker {
	return sessionTracker{tick: tick, live: make(map[int64]*Session), nextExpiry: Never}
}

func (t *sessionTracker) add(s *Session) {
	t.live[s.ID] = s
	t.unpinned++
}

func (t *sessionTracker) end(s *Session) {
	t.pin(s)
	s.ended = true
	delete(t.live, s.ID)
}

func (t *sessionTracker) endAll() {
	for _, s := range t.live {
		t.end(s)
	}
}

// touch notes that s was heard from.
func (t *sessionTracker) touch(s *Session, now time.Duration) {
	if s.pinned || s.local {
		return
	}
	if now+s.Timeout >= s.Deadline {
		s.Deadline = nextTick(now+s.Timeout, t.tick)
	}
	t.nextExpiry = min(t.nextExpiry, s.Deadline)
}

// extendAll gives every session a whole timeout from now, as a new leader does.
func (t *sessionTracker) extendAll(now time.Duration) {
	for _, s := range t.live {
		s.Deadline = max(s.Deadline, nextTick(now+s.Timeout, t.tick))
	}
}

func (t *sessionTracker) pin(s *Session) {
	if s.pinned || s.local {
		return
	}
	s.pinned = true
	t.unpinned--
	if t.unpinned == 0 {
		t.nextExpiry = Never
	}
}

func (t *sessionTracker) unpin(s *Session, lastHeard time.Duration) {
	if s.pinned && !s.ended {
		s.pinned = false
		t.unpinned++
		t.touch(s, lastHeard)
	}
}

// takeOverdue returns the sessions that have timed out, oldest first. The caller must end them.
func (t *sessionTracker) takeOverdue(now time.Duration) (overdue []*Session) {
	if now < t.nextExpiry {
		return nil
	}
	t.nextExpiry = Never
	for _, s := range t.live {
		switch {
		case s.pinned:
		case s.Deadline <= now:
			overdue = append(overdue, s)
		default:
			t.nextExpiry = min(t.nextExpiry, s.Deadline)
		}
	}
	slices.SortFunc(overdue, olderFirst)
	return overdue
}

func olderFirst(a, b *Session) int { return cmp.Compare(a.ID, b.ID) }

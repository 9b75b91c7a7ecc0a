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

// touch notes that the leader has heard from s.
func (t *sessionTracker) touch(s *Session, at time.Duration) {
	if at+s.Timeout >= s.deadline {
		s.deadline = nextTick(at+s.Timeout, t.tick)
	}
	if !s.pinned && !s.local && !s.ended {
		t.nextExpiry = min(t.nextExpiry, s.deadline)
	}
}

// hear notes that m has heard from s. A follower tells the leader only when that next pings it.
func (t *sessionTracker) hear(s *Session, m *member, at, now time.Duration) {
	if m.cutOff {
		m.heardSinceCut[s.ID] = max(m.heardSinceCut[s.ID], at)
	}
	if m.leads && !m.outdated {
		t.touch(s, at)
		return
	}
	t.takeReport(s, now)
	switch {
	case t.isReported(m, at, now):
		t.touch(s, at)
	case s.heardBy != m || at > s.heardAt:
		s.heardBy, s.heardAt = m, at
	}
}

// isReported reports whether what m heard at some time has reached the leader by now.
// The leader asks twice a tick, out of step with its expiries.
func (t *sessionTracker) isReported(m *member, at, now time.Duration) bool {
	offset := t.tick / 4
	return nextTick(at+offset, t.tick/2)-offset <= min(now, m.reportsUntil)
}

func (t *sessionTracker) takeReport(s *Session, now time.Duration) {
	if s.heardBy != nil && t.isReported(s.heardBy, s.heardAt, now) {
		s.heardBy = nil
		t.touch(s, s.heardAt)
	}
}

// takeLateReport is for a member that is back in touch. Only the sessions that are still its own count.
func (t *sessionTracker) takeLateReport(m *member, now time.Duration) {
	for _, s := range t.live {
		t.takeReport(s, now)
		if s.heardBy != m {
			continue
		}
		s.heardBy = nil
		if m.conns[s.ID] != nil {
			t.touch(s, now)
		}
	}
}

// extendAll gives every session a whole timeout from now, as a new leader does.
func (t *sessionTracker) extendAll(now time.Duration) {
	for _, s := range t.live {
		t.touch(s, now)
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

func (t *sessionTracker) unpin(s *Session) {
	if s.pinned && !s.ended {
		s.pinned = false
		t.unpinned++
		t.nextExpiry = min(t.nextExpiry, s.deadline)
	}
}

// takeOverdue returns the sessions that have timed out, oldest first. The caller must end them.
func (t *sessionTracker) takeOverdue(now time.Duration) (overdue []*Session) {
	if now < t.nextExpiry {
		return nil
	}
	t.nextExpiry = Never
	for _, s := range t.live {
		t.takeReport(s, now)
		switch {
		case s.pinned:
		case s.deadline <= now:
			overdue = append(overdue, s)
		default:
			t.nextExpiry = min(t.nextExpiry, s.deadline)
		}
	}
	slices.SortFunc(overdue, olderFirst)
	return overdue
}

func olderFirst(a, b *Session) int { return cmp.Compare(a.ID, b.ID) }

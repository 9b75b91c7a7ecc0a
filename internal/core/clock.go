package core

import (
	"slices"
	"time"
)

// nextTick is the first tick strictly after t.
func (cl *Cluster) nextTick(t time.Duration) time.Duration {
	return (t/cl.cfg.Tick + 1) * cl.cfg.Tick
}

func (cl *Cluster) touch(s *Session, now time.Duration) {
	if s.pinned || s.local {
		return
	}
	if now+s.Timeout >= s.Deadline {
		s.Deadline = cl.nextTick(now + s.Timeout)
	}
	cl.nextExpiry = min(cl.nextExpiry, s.Deadline)
}

// Heartbeat renews c's session with no other effect, and reports whether the
// session is alive.
func (cl *Cluster) Heartbeat(c *Conn, now time.Duration) bool {
	cl.touch(c.session, now)
	return !c.session.ended
}

// Pin keeps s alive with no heartbeats, so that time can pass at no cost.
func (cl *Cluster) Pin(s *Session) {
	if s.pinned || s.local {
		return
	}
	s.pinned = true
	cl.unpinned--
	if cl.unpinned == 0 {
		cl.nextExpiry = Never
	}
}

// Unpin lets s time out again, counting from when it was last heard.
func (cl *Cluster) Unpin(s *Session, lastHeard time.Duration) {
	if s.pinned && !s.ended {
		s.pinned = false
		cl.unpinned++
		cl.touch(s, lastHeard)
	}
}

// Due is the next time at which Advance may have work, or Never.
func (cl *Cluster) Due() time.Duration {
	if cl.leader == noLeader {
		return Never
	}
	if cl.nextReap == Never {
		return cl.nextExpiry
	}
	return min(cl.nextExpiry, cl.nextTick(max(cl.nextReap-1, cl.lastSweep)))
}

// Advance expires the sessions and reaps the nodes that are due. It returns
// the ids of the sessions and the paths of the nodes.
func (cl *Cluster) Advance(now time.Duration) (expired []int64, reaped []string) {
	if now < cl.Due() {
		return nil, nil
	}
	reaped = cl.reap(now)
	if now >= cl.nextExpiry {
		expired = cl.expireOverdue(now)
	}
	return expired, reaped
}

func (cl *Cluster) expireOverdue(now time.Duration) (ids []int64) {
	var overdue []*Session
	cl.nextExpiry = Never
	for _, s := range cl.sessions {
		switch {
		case s.pinned:
		case s.Deadline <= now:
			overdue = append(overdue, s)
		default:
			cl.nextExpiry = min(cl.nextExpiry, s.Deadline)
		}
	}
	slices.SortFunc(overdue, olderFirst)
	for _, s := range overdue {
		cl.closeSession(s, nil, now)
		ids = append(ids, s.ID)
	}
	return ids
}

// reap takes one level: a container that it empties waits for the next tick.
func (cl *Cluster) reap(now time.Duration) (paths []string) {
	cl.lastSweep = now
	cl.tree.reapable.AscendLessThan(mark{key: cl.millis(now) + cl.tree.skew + 1}, func(m mark) bool {
		paths = append(paths, m.path)
		return true
	})
	for _, path := range paths {
		tx, before := cl.begin(now, false)
		tx.discard(cl.tree.Get(path))
		cl.commit(before, nil)
	}
	return paths
}

// planReaping follows a change to the tree at the given wall-clock time.
func (cl *Cluster) planReaping(millis int64) {
	cl.nextReap = Never
	if cl.tree.reapable.Len() == 0 {
		return
	}
	start := cl.cfg.Start.UnixMilli()
	cl.lastSweep = max(cl.lastSweep, time.Duration(millis-start)*time.Millisecond)
	first, _ := cl.tree.reapable.Min()
	const century = 100 * 365 * 24 * 3600 * 1000 // Beyond it a Duration could overflow.
	cl.nextReap = time.Duration(min(max(first.key-cl.tree.skew-start, 0), century)) * time.Millisecond
}

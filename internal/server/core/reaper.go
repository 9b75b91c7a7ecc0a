package core

import (
	"cmp"
	"time"
)

// reaper knows when to sweep for emptied containers and expired TTL nodes. It sweeps at most once an interval.
type reaper struct {
	cfg       *Config
	lastSweep time.Duration
	earliest  time.Duration // when the first node can go; cached, as it is asked for after every request
}

// due is the time of the next sweep, or Never.
func (r *reaper) due() time.Duration {
	if r.earliest == Never {
		return Never
	}
	return nextTick(max(r.earliest-1, r.lastSweep), cmp.Or(r.cfg.SweepInterval, r.cfg.Tick))
}

// sweep returns the nodes to delete now. A container that this empties waits for the next sweep.
func (r *reaper) sweep(tree *Tree, now time.Duration) (paths []string) {
	r.lastSweep = now
	tree.reapable.AscendLessThan(indexEntry{key: r.cfg.millis(now) + tree.skew + 1}, func(e indexEntry) bool {
		paths = append(paths, e.path)
		return true
	})
	return paths
}

// reschedule follows a change to the tree at the given wall-clock time.
func (r *reaper) reschedule(tree *Tree, millis int64) {
	r.earliest = Never
	if tree.reapable.Len() == 0 {
		return
	}
	start := r.cfg.Start.UnixMilli()
	r.lastSweep = max(r.lastSweep, time.Duration(millis-start)*time.Millisecond)
	first, _ := tree.reapable.Min()
	const century = 100 * 365 * 24 * 3600 * 1000 // Beyond it a Duration could overflow.
	r.earliest = time.Duration(min(max(first.key-tree.skew-start, 0), century)) * time.Millisecond
}

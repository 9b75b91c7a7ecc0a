package search

import (
	"slices"
	"strings"
	"unsafe"

	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/sched"
	"github.com/zksim/zksim/internal/sim/trace"
)

// lockWatch tells the locks that outlive a run from those that a scenario makes for its processes to share.
// The first kind is at the same address in two runs, though the first run's has been kept from the collector.
type lockWatch struct {
	firstAt  map[goruntime.Stack]unsafe.Pointer
	isShared map[goruntime.Stack]bool
	doubtful []*token // the runs that first waited at some place, which are to be made again
}

// see reports whether a run has waited at a new place.
func (w *lockWatch) see(contentions []goruntime.Contention) (isNew bool) {
	if w.firstAt == nil {
		w.firstAt, w.isShared = make(map[goruntime.Stack]unsafe.Pointer), make(map[goruntime.Stack]bool)
	}
	for _, c := range contentions {
		w.isShared[c.Stack] = w.isShared[c.Stack] || c.Outside || w.firstAt[c.Stack] == c.Lock
	}
	for _, c := range contentions {
		if w.firstAt[c.Stack] == nil {
			w.firstAt[c.Stack], isNew = c.Lock, true
		}
	}
	return isNew
}

// shared lists the places of the first kind, less those in functions whose names begin with one that is accepted.
func (w *lockWatch) shared(accepted []string) (locks []judge.SharedLock) {
	for stack, isShared := range w.isShared {
		if !isShared {
			continue
		}
		lock := trace.DescribeLock(stack)
		if !slices.ContainsFunc(accepted, func(name string) bool { return strings.HasPrefix(lock.Function, name) }) {
			locks = append(locks, lock)
		}
	}
	return locks
}

// sharedLocks are those of all the runs that have passed.
func (s *search) sharedLocks(rn *sched.Runner) []judge.SharedLock {
	watch := &s.total.locks
	for _, t := range watch.doubtful {
		watch.see(rn.Run(s.replayJob(t, false)).Contentions)
	}
	return watch.shared(s.cfg.AcceptedLocks)
}

// sharedLocksOf are those of one run, which has been made twice.
func (s *search) sharedLocksOf(first, again *sched.Outcome) []judge.SharedLock {
	var watch lockWatch
	watch.see(first.Contentions)
	watch.see(again.Contentions)
	return watch.shared(s.cfg.AcceptedLocks)
}

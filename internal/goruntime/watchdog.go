package goruntime

import (
	"slices"
	"sync/atomic"
	"time"
)

// watchdog decides, from outside a bubble, whether it hangs.
type watchdog struct {
	beats  *atomic.Uint64
	opener *opener

	last           uint64 // of beats
	ticked         time.Time
	waited, lookAt time.Duration // since the last beat
	frozen         int           // looks in a row that found a wait on a mutex
}

// look follows each tick. It returns the zero value unless the bubble hangs.
func (w *watchdog) look() Ending {
	// A machine that stalls is no hang, so one tick counts for only so much.
	w.waited += min(time.Since(w.ticked), time.Second)
	w.ticked = time.Now()
	if beats := w.beats.Load(); beats != w.last {
		w.last, w.waited, w.lookAt, w.frozen = beats, 0, 0, 0
		return Ending{}
	}
	if w.waited < w.lookAt {
		return Ending{}
	}
	w.lookAt = w.waited + w.waited/4
	all := bubbleOf(w.opener.id.Load())
	switch {
	case w.beats.Load() != w.last:
	case slices.ContainsFunc(all, Goroutine.isBusy):
		w.frozen = 0
		if w.waited > BusyLimit {
			return Ending{Hung: all}
		}
	case slices.ContainsFunc(all, Goroutine.WaitsOnMutex):
		w.frozen++
		if w.frozen > 1 {
			return Ending{Hung: all, OnMutex: true}
		}
	case len(all) > 0 && w.waited > BlockedLimit:
		return Ending{Hung: all}
	}
	return Ending{}
}

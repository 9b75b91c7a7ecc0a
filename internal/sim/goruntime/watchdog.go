package goruntime

import (
	"slices"
	"sync/atomic"
	"time"
)

const (
	// A longer gap between ticks means that the whole program was stopped, as by a debugger.
	longestGap = 500 * time.Millisecond
	// firstLook spares a step that is merely slow the cost of a stack dump.
	firstLook = 50 * time.Millisecond
)

// watchdog decides, from outside a bubble, whether it hangs.
type watchdog struct {
	beats  *atomic.Uint64
	opener *opener

	last           uint64 // of beats
	ticked         time.Time
	waited, lookAt time.Duration // since the last beat
}

// look follows each tick. It returns the zero value unless the bubble hangs.
func (w *watchdog) look() Ending {
	gap := time.Since(w.ticked)
	w.ticked = time.Now()
	w.waited += gap
	if beats := w.beats.Load(); beats != w.last || gap > longestGap {
		w.last, w.waited, w.lookAt = beats, 0, firstLook
		return Ending{}
	}
	if w.waited < w.lookAt {
		return Ending{}
	}
	w.lookAt = w.waited + w.waited/4
	all := bubbleOf(w.opener.id.Load())
	onMutex, limit := slices.ContainsFunc(all, Goroutine.WaitsOnMutex), BlockedLimit
	switch {
	case slices.ContainsFunc(all, Goroutine.isBusy):
		onMutex, limit = false, BusyLimit
	case slices.ContainsFunc(all, Goroutine.waitsOnSystem):
		onMutex = false
	case onMutex:
		limit /= 3
	}
	if len(all) == 0 || w.waited <= limit || w.beats.Load() != w.last {
		return Ending{}
	}
	return Ending{Hung: all, OnMutex: onMutex}
}

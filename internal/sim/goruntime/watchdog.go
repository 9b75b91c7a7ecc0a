package goruntime

import (
	"slices"
	"sync/atomic"
	"time"
)

const watchInterval = 50 * time.Millisecond

// How long a step may take. Tests shorten them.
var (
	BlockedLimit = 3 * time.Second  // if it waits on the outside world
	BusyLimit    = 10 * time.Second // of processor time, if it computes
)

// usage is what the program has had of the machine.
type usage struct {
	awake     time.Duration // on the clock, less the time for which it was stopped or starved
	processor time.Duration
}

// stall is what a step has taken so far. Other load on the machine adds nothing to it.
type stall struct{ worked, blocked time.Duration }

// add charges a step for a stretch of time, at whose end its goroutines and all the others were seen.
func (s *stall) add(used usage, own, others []Goroutine) {
	const idleShare = 25 // The watchdog itself takes less than one part in so many.
	rivals := countBusyTasks(others)
	// One that is seen waiting may be making many short system calls, or waiting for another's work.
	mayWork := rivals > 0 || slices.ContainsFunc(own, Goroutine.waitsOnSystem)
	if slices.ContainsFunc(own, Goroutine.isBusy) || mayWork && used.processor > used.awake/idleShare {
		s.worked += used.processor / time.Duration(1+rivals)
	} else {
		s.blocked += used.awake
	}
}

// countBusyTasks counts the bubbles that are at work, and the goroutines outside any.
func countBusyTasks(all []Goroutine) int {
	tasks := make(map[int64]bool)
	for _, g := range all {
		switch {
		case !g.isBusy():
		case g.bubble == 0:
			tasks[-g.ID] = true
		default:
			tasks[g.bubble] = true
		}
	}
	return len(tasks)
}

// verdict is the zero value unless the step hangs.
func (s *stall) verdict(own []Goroutine) Ending {
	onMutex := slices.ContainsFunc(own, Goroutine.WaitsOnMutex) &&
		!slices.ContainsFunc(own, Goroutine.isBusy) && !slices.ContainsFunc(own, Goroutine.waitsOnSystem)
	limit := BlockedLimit
	if onMutex {
		limit /= 3
	}
	if len(own) == 0 || s.blocked <= limit && s.worked <= BusyLimit {
		return Ending{}
	}
	return Ending{Hung: own, OnMutex: onMutex}
}

// watchdog decides, from outside a bubble, whether it hangs.
type watchdog struct {
	beats  *atomic.Uint64
	opener *opener

	last        uint64 // of beats
	ticked      time.Time
	now, looked usage // awake counts from the last beat
	stall       stall
}

// look follows each tick. It returns the zero value unless the bubble hangs.
func (w *watchdog) look() Ending {
	w.now = usage{w.now.awake + min(time.Since(w.ticked), watchInterval), processorTime()}
	w.ticked = time.Now()
	if beats := w.beats.Load(); beats != w.last {
		w.now.awake = 0
		w.last, w.looked, w.stall = beats, w.now, stall{}
		return Ending{}
	}
	if w.now.awake < w.looked.awake+w.looked.awake/4 { // A stack dump is dear.
		return Ending{}
	}
	own, others := bubbleOf(w.opener.id.Load())
	w.stall.add(usage{w.now.awake - w.looked.awake, w.now.processor - w.looked.processor}, own, others)
	w.looked = usage{w.now.awake, processorTime()}
	if w.beats.Load() != w.last {
		return Ending{}
	}
	return w.stall.verdict(own)
}

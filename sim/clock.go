package sim

import (
	"fmt"
	"time"
)

// longestSpan keeps sums of durations far from overflow.
const longestSpan = 10 * 365 * 24 * time.Hour

// nextEvent is the next time at which the scheduler has something to do. The
// timers of the code under test are hidden from it.
func (r *run) nextEvent() (at time.Duration, known bool) {
	at, known = r.net.NextAlarm()
	if wake, ok := r.nextWake(); ok && wake < at {
		at, known = wake, true
	}
	for _, t := range r.troubles {
		at, known = min(at, t.until), true
	}
	return at, known
}

func (r *run) nextWake() (at time.Duration, ok bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range r.processes {
		for _, w := range p.waiters {
			if !p.paused && (!ok || w.at < at) {
				at, ok = w.at, true
			}
		}
	}
	return at, ok
}

// passTime lets time go by until something comes of it, or for limit if that is not zero.
func (r *run) passTime(limit time.Duration) {
	stuckAt := r.movedAt + r.stuckAfter
	end := stuckAt
	if limit > 0 {
		end = min(end, r.now+limit)
	}
	for !r.ringDue() {
		next, known := r.nextEvent()
		switch {
		case next <= r.now:
			continue
		case r.now >= stuckAt:
			r.fail(fmt.Errorf("%w: no process can move", ErrStuck))
			return
		case r.now >= end, r.runner.careful && r.timeIsFrozen(known):
			return
		}
		r.sleep(min(next, end) - r.now)
		if r.listOptions(); !r.idle() || r.err != nil || r.abandoned.Load() || r.finished() {
			return
		}
	}
}

// ringDue heals a fault or rings an alarm, and reports whether anything came of that.
func (r *run) ringDue() bool {
	if r.healDue() {
		r.steps++
		return true
	}
	if at, _ := r.net.NextAlarm(); at > r.now {
		return false
	}
	alarms := r.net.Ring()
	if r.tracer != nil {
		r.tracer.rang(r, alarms)
	}
	r.steps += len(alarms)
	return len(alarms) > 0
}

// sleep waits for d, or less if the code under test does something meanwhile.
func (r *run) sleep(d time.Duration) {
	if r.timer == nil {
		r.timer = time.NewTimer(d)
	} else {
		r.timer.Reset(d)
	}
	r.listening.Store(true)
	select {
	case <-r.wake:
	case <-r.timer.C:
	}
	r.listening.Store(false)
	r.quiesce()
	select {
	case <-r.wake:
	default:
	}
	r.now = time.Since(r.start)
}

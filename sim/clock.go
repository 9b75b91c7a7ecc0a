package sim

import (
	"fmt"
	"math"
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
	began, stuckAt := r.now, r.movedAt+r.stuckAfter
	if wake, ok := r.nextWake(); ok {
		stuckAt = max(stuckAt, wake) // A sleeper will move, however late.
	}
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
		case r.now >= end, r.careful && r.timeIsFrozen(known):
			return
		}
		r.sleep(min(next, end, r.nextLook(began)) - r.now)
		if r.listOptions(); !r.idle() || !r.healthy() || r.finished() {
			return
		}
	}
}

// nextLook is when to check the invariants again, since the timers of the code
// under test change things with no step. Only the overlay tells when they fire;
// without it the gaps grow with the time that has passed.
func (r *run) nextLook(idleSince time.Duration) time.Duration {
	if len(r.invariants) == 0 {
		return math.MaxInt64
	}
	if r.overlay == nil {
		return r.now + max(10*time.Millisecond, (r.now-idleSince)/2)
	}
	return r.now + min(time.Duration(r.overlay.ZksimNextTimer()), longestSpan)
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

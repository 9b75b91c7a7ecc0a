package sched

import (
	"time"

	"github.com/zksim/zksim/internal/server/loop"
	"github.com/zksim/zksim/internal/sim/machine"
)

// wait is a StepTime.
func (r *run) wait(s Step) {
	w := r.world
	began := w.clock.Now()
	r.passTime(s.Span)
	if now := w.clock.Now(); s.Lingers() {
		r.pace.busySince += now - began
	} else {
		wake, hasWake := w.fleet.NextWake()
		r.pace.waited(now-began, now, r.overlay == nil && (!hasWake || wake > now))
	}
	if s.Span != 0 && w.clock.Now() == began+s.Span { // A fault may be meant for this very time.
		r.pace.gathersFor = 0
	}
}

// passTime lets time go by until something comes of it, or for limit if that is not zero.
func (r *run) passTime(limit time.Duration) {
	w := r.world
	r.view.noteWait(limit)
	began, end := w.clock.Now(), loop.Never
	if limit > 0 {
		end = began + limit
	}
	for !r.healDue() && !r.fireDue() {
		next := min(w.nextEvent(), r.judge.Deadline(r.scene))
		if next <= w.clock.Now() {
			continue
		}
		until := min(r.judge.Waits(r.scene), end)
		if w.clock.Now() >= until {
			return
		}
		r.seeds.forInstant()
		r.sleep(min(next, until, r.nextLook(began)) - w.clock.Now())
		r.view.options.update(w)
		if !r.view.options.isIdle() || !r.review() {
			return
		}
		if !r.view.options.isIdle() { // A dial has taken its time in the review.
			return
		}
		r.seeds.forInstant()
	}
}

// sleep waits for d, or less if the code under test does something meanwhile.
func (r *run) sleep(d time.Duration) {
	r.world.clock.Sleep(r.world.fleet.LetProgramsRunAhead(d), func() {
		r.world.zk.ReadClock()
		r.quiesce()
	})
}

// nextLook is when to make the checks again, since the timers of the code
// under test change things with no step. Only the overlay tells when they fire;
// without it the gaps grow with the time that has passed.
func (r *run) nextLook(idleSince time.Duration) time.Duration {
	now := r.world.clock.Now()
	switch {
	case !r.judge.IsWatching(r.scene):
		return now + max(time.Minute, (now-idleSince)/64) // The watchdog must hear of a run that spends a day on its tickers.
	case r.overlay == nil:
		return now + max(10*time.Millisecond, (now-idleSince)/2)
	}
	return now + min(time.Duration(r.overlay.ZksimNextTimer()), machine.LongestSpan)
}

// healDue ends the first fault whose time is up, and reports whether there was one.
func (r *run) healDue() bool {
	fault, ok := r.world.faults.takeDue(r.world.clock.Now())
	if ok {
		if latest := &r.outcome.Choices[len(r.outcome.Choices)-1]; latest.Kind == StepTime {
			latest.Heals = fault.Fault
		}
		r.reporter.heals(fault)
		if fault.Fault.Pauses() { // As with the client that ships, its own code may run before it learns of anything.
			r.world.machine(fault.Who).Thaw()
			r.quiesce()
		}
		injections[fault.Fault].heal(r.world, fault)
		r.outcome.Steps++
		r.takeTimeouts()
	}
	return ok
}

// fireDue fires a timer of the server or a client, and reports whether anything came of that.
func (r *run) fireDue() bool {
	if r.world.zk.NextTimer() > r.world.clock.Now() {
		return false
	}
	r.world.zk.FireTimer()
	if r.takeTimeouts() {
		return true
	}
	r.view.options.update(r.world) // The end of a wait for a quorum can free a request, and say nothing.
	return !r.view.options.isIdle()
}

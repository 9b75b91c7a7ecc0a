package judge

import (
	"errors"
	"time"
)

// ending is what a run waits for before it can pass.
type ending struct {
	settlesAt time.Duration // when every client will be back; zero while that is not in sight
	calmAt    time.Duration // when that stage began

	// Of all the eventual checks together. While one is blocked they are neither true nor false.
	trueSince time.Duration // Never if one has been false since
	trueFor   time.Duration // of that time, as of askedAt
	isTrue    bool
	askedAt   time.Duration
	asked     int // how many there were
}

func (r *Run) workIsDone(s Scene) bool {
	return !s.IsWorking() && (!s.HasServices() || s.Now() >= r.limits.ServiceTime+r.limits.ExtraTime)
}

// AllowsFaults is false once the run is on its way to its end.
func (r *Run) AllowsFaults(s Scene) bool {
	return r.stage == working && (!s.HasServices() || !r.workIsDone(s))
}

// Idle follows Review if no step can be taken until time passes. It ends the run, if that is due.
func (r *Run) Idle(s Scene) {
	switch {
	case r.stage == decided:
	case r.stage == onVigil:
		r.keepVigil(s)
	case r.stage == calm && s.Now() < r.passesAt(s):
	case !r.isCalm(s): // It may have been, before a service exited or added a process.
	case r.stage == working && s.Checks(Eventual) > 0:
		r.stage, r.ending.calmAt, r.ending.trueSince = calm, s.Now(), Never
		r.askEventually(s)
	default:
		r.conclude(s)
	}
}

// conclude makes the final checks.
func (r *Run) conclude(s Scene) {
	invariants := s.Checks(Invariant)
	r.demand(s, Final)
	if s.Checks(Invariant) > invariants || s.Checks(Eventual) > r.ending.asked || s.IsWorking() || s.IsMending() {
		r.giveUp(errors.New("a check has added a check or a process when the run was over"), "Add it in the set-up, or from a process.")
	}
	if r.stage != decided {
		r.beginVigil(s)
	}
}

func (r *Run) isCalm(s Scene) bool {
	e, isQuiet, settlingTime := &r.ending, r.workIsDone(s) && !s.IsMending() && s.Now() >= r.trouble.provenAt, time.Duration(0)
	if isQuiet && r.trouble.wasUpset() {
		isQuiet, settlingTime = s.Settled()
	}
	switch {
	case !isQuiet:
		e.settlesAt = 0
		return false
	case e.settlesAt == 0 && settlingTime > 0:
		e.settlesAt = s.Now() + settlingTime
	}
	return s.Now() >= e.settlesAt
}

// passesAt is when the eventual checks will have been true for long enough.
func (r *Run) passesAt(s Scene) time.Duration {
	if !r.ending.isTrue {
		return Never
	}
	return r.ending.askedAt + s.SessionTimeout() - r.ending.trueFor
}

func (r *Run) askEventually(s Scene) {
	if r.stage != calm {
		return
	}
	e := &r.ending
	if e.isTrue {
		e.trueFor += s.Now() - e.askedAt
	}
	e.isTrue, e.askedAt = false, s.Now()
	var blocked Answer
	for i := 0; r.stage == calm && i < s.Checks(Eventual); i++ {
		switch answer := r.ask(s, Eventual, i); {
		case answer.Blocked:
			blocked = answer
		case answer.Err != nil:
			e.trueSince, e.trueFor = Never, 0
			if answer.Panicked || s.Now() >= r.givesUpAt(s) {
				r.hear(answer)
			}
			return
		}
	}
	if e.asked != s.Checks(Eventual) { // A new one has its own time to prove.
		e.asked, e.trueSince, e.trueFor = s.Checks(Eventual), Never, 0
	}
	if !blocked.Blocked {
		e.trueSince, e.isTrue = min(e.trueSince, s.Now()), true
	} else if s.Now() >= r.givesUpAt(s) {
		r.hear(blocked)
	}
}

// givesUpAt is when the eventual checks must be true, or must have been seen so for long enough.
func (r *Run) givesUpAt(s Scene) time.Duration {
	if r.ending.trueSince == Never {
		return r.ending.calmAt + r.limits.EventuallyWithin
	}
	return r.ending.trueSince + r.limits.EventuallyWithin + 2*s.SessionTimeout()
}

// Deadline is the next time at which the verdict may change by time alone, or Never.
func (r *Run) Deadline(s Scene) time.Duration {
	e, at := &r.ending, Never
	switch {
	case r.stage == onVigil:
		at = r.vigil.looksAt
	case r.stage == calm && e.isTrue:
		at = max(r.passesAt(s), r.trouble.provenAt)
	case r.stage == calm:
		at = r.givesUpAt(s)
	case s.HasServices():
		at = max(r.limits.ServiceTime+r.limits.ExtraTime, r.trouble.provenAt)
	}
	if at <= s.Now() {
		at = Never
	}
	if e.settlesAt > s.Now() {
		return min(at, e.settlesAt)
	}
	return at
}

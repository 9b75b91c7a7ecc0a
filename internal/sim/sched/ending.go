package sched

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/zksim/zksim/internal/server/loop"
	"github.com/zksim/zksim/internal/sim/goruntime"
)

// ending decides when a run is over. First its processes return, and any
// services have had their time. Then it is calm: every fault has healed, and
// every session of the dead has expired. Then the eventual checks come true.
type ending struct {
	r *run

	checks []func() error // guarded by r.mu

	provenAt  time.Duration // when the services that have exited will have outlived their last lives
	settlesAt time.Duration // when every client will be back; zero while that is not in sight
	calm      bool
	calmAt    time.Duration
	trueSince time.Duration // of all the checks; loop.Never while one is false
}

func (e *ending) hasServices() bool { return len(e.r.outcome.Services) > 0 }

// workIsDone needs r.mu.
func (e *ending) workIsDone() bool {
	isAwaited := func(p *Process) bool { return p.role != service && p.isRunning() }
	return !slices.ContainsFunc(e.r.processes, isAwaited) && (!e.hasServices() || e.r.clock.now >= e.r.Setting.ServiceTime)
}

// allowsFaults needs r.mu.
func (e *ending) allowsFaults() bool { return !e.calm && (!e.hasServices() || !e.workIsDone()) }

func (e *ending) isCalm() bool {
	r := e.r
	r.mu.Lock()
	defer r.mu.Unlock()
	isDown := func(p *Process) bool { return p.role == service && !p.retired && (p.crashed || !p.started) }
	if !e.workIsDone() || len(r.faults) > 0 || r.clock.now < e.provenAt || slices.ContainsFunc(r.processes, isDown) || r.wasUpset() && !r.zk.Settled() {
		e.settlesAt = 0
		return false
	}
	if e.settlesAt == 0 && r.wasUpset() {
		e.settlesAt = r.clock.now + r.zk.SettlingTime()
	}
	return r.clock.now >= e.settlesAt
}

// reached is asked only while the run is idle.
func (e *ending) reached() bool {
	switch {
	case e.calm:
		return e.r.clock.now >= e.passesAt() && e.isCalm() // A service may since have exited, or added a process.
	case !e.isCalm():
		return false
	case len(e.checks) == 0:
		return true
	}
	e.calm, e.calmAt, e.trueSince = true, e.r.clock.now, loop.Never
	e.judge()
	return false
}

func (e *ending) passesAt() time.Duration {
	if e.trueSince == loop.Never {
		return loop.Never
	}
	return e.trueSince + e.r.longestTimeout()
}

// judge follows each step. It reports whether the run is to go on.
func (e *ending) judge() bool {
	if !e.calm {
		return true
	}
	r := e.r
	for i, check := range e.checks {
		blame := r.ask(EventualRole, strconv.Itoa(i+1), check)
		// A check that needs a mutex which a process holds has no answer at this step.
		_, unanswered := errors.AsType[goruntime.WouldBlock](blame)
		if blame == nil || unanswered && e.trueSince != loop.Never {
			continue
		}
		e.trueSince = loop.Never
		_, panicked := errors.AsType[*PanicError](blame)
		if (unanswered || !panicked) && r.clock.now < e.calmAt+r.Setting.EventuallyWithin {
			return true
		}
		r.fail(blame)
		return false
	}
	e.trueSince = min(e.trueSince, r.clock.now)
	return r.isSound()
}

// nextDeadline is the next time at which the answers may change by time alone, or loop.Never.
func (e *ending) nextDeadline() time.Duration {
	at, now := loop.Never, e.r.clock.now
	switch {
	case e.calm && e.trueSince != loop.Never:
		at = max(e.passesAt(), e.provenAt)
	case e.calm:
		at = e.calmAt + e.r.Setting.EventuallyWithin
	case e.hasServices():
		at = max(e.r.Setting.ServiceTime, e.provenAt)
	}
	if e.settlesAt > now && (at <= now || e.settlesAt < at) {
		return e.settlesAt
	}
	if at <= now {
		return loop.Never
	}
	return at
}

package judge

import "time"

// History is what the built-in rules make of a run so far.
type History interface {
	// HasOnlyServices is true if no process is expected to return.
	HasOnlyServices() bool
	// Misstep is something that has surely been done wrong, or nil.
	Misstep() error
	// Neglect is something that has been left wrong since a time, and is a fault if it stays so; or nil.
	Neglect(since time.Duration) error
	// WantedAdvice is the piece that this run is made to show, if it has come up.
	WantedAdvice() error
	// LongestTimer is how long the last of the code's timers has left, of those that fire within a time.
	LongestTimer(within time.Duration) time.Duration
}

// vigil tells a slow recovery from none.
type vigil struct {
	since, looksAt time.Duration
	longest        time.Duration // timer that has been seen
	firedBefore    int
}

const (
	lookEvery = time.Minute
	// leisure is for code that counts short timers. It is given for as long as that is cheap.
	leisure   = time.Hour
	cheapWork = 50_000 // in timers
	stepWork  = 10
	// A vigil that would pass any of these is given up. What it was kept for is then only advice.
	longestAwaited = 2 * time.Hour
	mostWork       = 3_000_000
	// neverFires is the length past which a timer is taken for a way to wait for ever.
	neverFires = 7 * 24 * time.Hour
	// unseenTimer is assumed without the overlay.
	unseenTimer = time.Hour
)

// EnforcesRules is true if the built-in rules can fail the run. They do by default where nothing else would judge it.
func (r *Run) EnforcesRules(s Scene) bool {
	return r.limits.EnforcesRules || s.Checks(Invariant)+s.Checks(Eventual)+s.Checks(Final) == 0 && s.HasOnlyServices()
}

func (r *Run) lookForMissteps(s Scene) {
	if r.stage != decided && r.EnforcesRules(s) {
		r.fail(s.Misstep(), "")
	}
}

// beginVigil follows the final checks.
func (r *Run) beginVigil(s Scene) {
	if !r.EnforcesRules(s) {
		r.pass(s)
		return
	}
	r.stage, r.forgivenSteps, r.vigil = onVigil, r.steps, vigil{since: s.Now(), looksAt: s.Now()}
	if !r.overlaid {
		r.vigil.longest = unseenTimer
	}
	r.keepVigil(s)
}

// keepVigil lets the run go on, with no fault, for as long as the code may yet mend what is wrong.
func (r *Run) keepVigil(s Scene) {
	v := &r.vigil
	neglect := s.Neglect(v.since)
	steps := r.steps - r.forgivenSteps
	if neglect == nil || steps > r.limits.StepLimit/2 {
		r.pass(s)
		return
	}
	if s.Now() < v.looksAt {
		return
	}
	_, fired := s.Timers()
	if v.looksAt == v.since {
		v.firedBefore = fired
	}
	v.looksAt, v.longest = s.Now()+lookEvery, max(v.longest, s.LongestTimer(neverFires))
	overdue := s.Now() - v.since - r.limits.EventuallyWithin - 2*v.longest
	switch work := fired - v.firedBefore + stepWork*steps; {
	case v.longest > longestAwaited:
		r.pass(s)
	case overdue >= leisure || overdue >= 0 && (work > cheapWork || r.limits.IsImpatient || steps > r.limits.StepLimit/4):
		r.fail(neglect, "")
	case work > mostWork:
		r.pass(s)
	}
}

// VigilBegan is when, if the run has come so far.
func (r *Run) VigilBegan() (at time.Duration, ok bool) { return r.vigil.since, r.vigil != vigil{} }

func (r *Run) pass(s Scene) {
	r.fail(s.WantedAdvice(), "")
	r.stage, r.verdict.concluded = decided, true
}

package judge

import (
	"errors"
	"fmt"
	"math"
	"time"
)

// Never is the time of something that is not going to happen.
const Never = time.Duration(math.MaxInt64)

// Limits are what a run is held to.
type Limits struct {
	StuckAfter       time.Duration
	StepLimit        int
	ServiceTime      time.Duration
	EventuallyWithin time.Duration
	// ExtraTime is what the search has added to ServiceTime. It ends early at the step limit.
	ExtraTime time.Duration
	// EnforcesRules has the built-in rules fail a run of any scenario.
	EnforcesRules bool
	// IsImpatient shortens a vigil, for one who will confirm the verdict.
	IsImpatient bool
}

// Scene is a run as the judge may look at it, while nothing in it moves.
type Scene interface {
	History
	Now() time.Duration
	// TakeError returns the first thing that has gone wrong by itself since it was last called, or nil.
	TakeError() error

	// Checks is how many of a kind the scenario has. It may add more at any time.
	Checks(Kind) int
	Ask(kind Kind, index int) Answer

	HasServices() bool
	// IsWorking is true until every process but the services has returned or crashed.
	IsWorking() bool
	// IsMending is true while a fault is under way, or a service is down.
	IsMending() bool
	// Settled reports whether every client seems to be back, and how long that must last to be sure.
	Settled() (bool, time.Duration)
	// SessionTimeout is the longest of any process.
	SessionTimeout() time.Duration
	// NextWake is when a process next has a step of its own.
	NextWake() (at time.Duration, ok bool)
	// Timers says when the last of the code's own long timers fires or has fired, and
	// how many of any length have, as far as they can be seen.
	Timers() (last time.Duration, fired int)
}

// stage is how far a run has got. It only ever goes forward.
type stage uint8

const (
	// working: the processes return, and any services have their time. Faults heal, and clients come back.
	working stage = iota
	// calm: there are no more faults, and the eventual checks come true.
	calm
	// onVigil: the final checks are made, and a built-in rule suspects something that the code may yet mend.
	onVigil
	// decided: no more steps are taken. Only what the run leaves behind can still fail it.
	decided
)

// Run judges one run.
type Run struct {
	limits   Limits
	overlaid bool
	stage    stage
	verdict  Verdict

	steps         int
	forgivenSteps int // that the extra time has taken, or that came before the vigil

	trouble  trouble
	progress progress
	ending   ending
	vigil    vigil
	reached  []bool // by the index of the condition
}

// NewRun is for a run that is about to be set up, under the overlay or not.
func NewRun(limits Limits, overlaid bool) Run { return Run{limits: limits, overlaid: overlaid} }

// Verdict is the one so far.
func (r *Run) Verdict() Verdict { return r.verdict }

// IsDecided is true once no more steps are to be taken.
func (r *Run) IsDecided() bool { return r.stage == decided }

// fail does nothing for a nil error, or once the run has one.
func (r *Run) fail(err error, advice string) {
	r.decide(Verdict{Err: err, Advice: advice})
}

// giveUp is fail for what cannot be judged.
func (r *Run) giveUp(why error, advice string) { r.decide(Inconclusive(why, advice)) }

func (r *Run) decide(v Verdict) {
	if v.Err != nil && r.verdict.Err == nil {
		r.verdict, r.stage = v, decided
	}
}

// SetUp follows the scenario's own function, which has added so many processes.
func (r *Run) SetUp(s Scene, result Answer, processes int) {
	r.fail(s.TakeError(), "")
	r.hear(result)
	if processes == 0 {
		r.giveUp(errors.New("the scenario starts no process, so it checks nothing"), "Add one with World.Go or World.Service.")
	}
}

// Review follows each step, and each look at the run while time passes. It makes the checks that are due.
func (r *Run) Review(s Scene) {
	if r.stage != decided {
		r.fail(s.TakeError(), "")
	}
	r.demand(s, Invariant)
	r.lookForMissteps(s)
	r.lookForConditions(s)
	r.askEventually(s)
}

// WantsAStep precedes a step, after so many others.
func (r *Run) WantsAStep(taken int, now time.Duration) {
	l := &r.limits
	r.steps = taken
	if r.stage != onVigil && taken >= l.StepLimit && l.ExtraTime > 0 && now > l.ServiceTime {
		l.ExtraTime, r.forgivenSteps = 0, taken
	}
	if taken-r.forgivenSteps >= l.StepLimit {
		r.fail(fmt.Errorf("%w: still running after %d steps, which looks like %w", ErrStuck, r.limits.StepLimit, ErrLivelock), "")
	}
}

// Stop ends the steps, for whatever reason. A run that had not come to its end does not pass.
func (r *Run) Stop(s Scene) {
	if r.stage != decided {
		r.fail(s.TakeError(), "")
	}
	r.stage = decided
	if !errors.Is(r.verdict.Err, ErrStuck) {
		r.Moved(s.Now())
	}
}

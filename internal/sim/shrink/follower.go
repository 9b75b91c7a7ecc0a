package shrink

import (
	"slices"

	"github.com/zksim/zksim/internal/sim/sched"
)

// follower keeps as close as it can to a list of steps that may have gaps, and
// then takes the plainest. It gives up on a run that is past limit.
type follower struct {
	script script
	limit  int
	next   int
}

func (f *follower) Begin() { f.next = 0 }

func (f *follower) Choose(v sched.View) (sched.Step, bool) {
	for f.next < len(f.script) {
		s := f.script[f.next].Step
		if isWait(s) && !sched.Idle(v) {
			break // What was left out has to happen before time can pass.
		}
		f.next++
		if sched.Allows(v, s) {
			return s, v.Taken() < f.limit
		}
	}
	return sched.Nth(v, 0), v.Taken() < f.limit
}

func (*follower) Observe(sched.View) {}

func (*follower) End(*sched.Outcome) {}

func isWait(s sched.Step) bool { return s.Kind == sched.StepTime && !s.Lingers() }

// timedFollower takes each step at its time, and so keeps its place when whole
// rounds of the script no longer happen.
type timedFollower struct{ follower }

func (f *timedFollower) Choose(v sched.View) (sched.Step, bool) {
	return f.step(v), v.Taken() < f.limit
}

func (f *timedFollower) step(v sched.View) sched.Step {
	for f.next < len(f.script) {
		c := f.script[f.next]
		isPast, isAhead := c.At < v.Now()-sched.Simultaneous && c.Kind != sched.StepFault, c.At > v.Now()+sched.Simultaneous
		if !isPast && (isAhead || isWait(c.Step)) && !sched.Idle(v) {
			break
		}
		if !isAhead {
			f.next++
		}
		switch {
		case isPast:
		case isAhead || isWait(c.Step):
			return f.wait(v)
		case sched.Allows(v, c.Step):
			return c.Step
		}
	}
	return sched.Nth(v, 0)
}

// wait lets time pass, but not beyond the next fault.
func (f *timedFollower) wait(v sched.View) sched.Step {
	s := sched.Step{Kind: sched.StepTime}
	if i := slices.IndexFunc(f.script[f.next:], isFault); i >= 0 {
		s.Span = max(f.script[f.next+i].At-v.Now(), 0)
	}
	return s
}

// End takes the limit off each wait that ended before it.
func (*timedFollower) End(o *sched.Outcome) {
	end := o.Elapsed
	for i := range slices.Backward(o.Choices) {
		c := &o.Choices[i]
		if isWait(c.Step) && end-c.At < c.Span {
			c.Span, c.Pick = 0, 0
		}
		end = c.At
	}
}

// untimedFollower takes the steps in their order, and waits only when the next cannot be taken yet, or
// a fault is to follow. So it keeps its place when the script's other waits were for steps that are gone.
type untimedFollower struct{ follower }

func (f *untimedFollower) Choose(v sched.View) (sched.Step, bool) {
	return f.step(v), v.Taken() < f.limit
}

func (f *untimedFollower) step(v sched.View) sched.Step {
	for f.next < len(f.script) {
		s := f.script[f.next].Step
		isAllowed := sched.Allows(v, s)
		if !isAllowed && s.Kind != sched.StepTime && sched.Idle(v) {
			break
		}
		f.next++
		precedesFault := f.next < len(f.script) && isFault(f.script[f.next])
		if isAllowed && (s.Kind != sched.StepTime || isWait(s) && precedesFault) {
			return s
		}
	}
	return sched.Nth(v, 0)
}

func isFault(c sched.Choice) bool { return c.Kind == sched.StepFault }

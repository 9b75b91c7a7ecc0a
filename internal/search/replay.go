package search

import "github.com/zksim/zksim/internal/sched"

// replayer makes the choices that a token holds, and stops at one that does not fit.
type replayer struct {
	noFeedback
	token *token
	next  int // in token.departures
}

func (c *replayer) Begin() { c.next = 0 }

func (c *replayer) Choose(v sched.View) (sched.Step, bool) {
	at := v.Taken()
	if at >= c.token.length {
		return sched.Step{}, false
	}
	if c.next == len(c.token.departures) || c.token.departures[c.next].at != at {
		return sched.Nth(v, 0), true
	}
	d := c.token.departures[c.next]
	c.next++
	if d.Pick < 0 {
		return d.Step, sched.Allows(v, d.Step)
	}
	return sched.Nth(v, int(d.Pick)), int(d.Pick) < len(v.Options())
}

// follower keeps as close as it can to a list of steps that may have gaps, and
// then takes the plainest. It gives up on a run that is past limit.
type follower struct {
	noFeedback
	script []sched.Step
	limit  int
	next   int
}

func (c *follower) Begin() { c.next = 0 }

func (c *follower) Choose(v sched.View) (sched.Step, bool) {
	if v.Taken() >= c.limit {
		return sched.Step{}, false
	}
	for c.next < len(c.script) {
		s := c.script[c.next]
		if s.Kind == sched.StepTime && !s.Lingers() && !sched.Idle(v) {
			break // What was left out has to happen before time can pass.
		}
		c.next++
		if sched.Allows(v, s) {
			return s, true
		}
	}
	return sched.Nth(v, 0), true
}

// noFeedback is for a chooser that learns nothing from a run.
type noFeedback struct{}

func (noFeedback) Observe(sched.View) {}

func (noFeedback) End(*sched.Outcome) {}

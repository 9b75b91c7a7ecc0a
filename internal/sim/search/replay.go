package search

import "github.com/zksim/zksim/internal/sim/sched"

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
	if d.pick < 0 {
		return d.Step, sched.Allows(v, d.Step)
	}
	return sched.Nth(v, int(d.pick)), int(d.pick) < len(v.Options())
}

// noFeedback is for a chooser that learns nothing from a run.
type noFeedback struct{}

func (noFeedback) Observe(sched.View) {}

func (noFeedback) End(*sched.Outcome) {}

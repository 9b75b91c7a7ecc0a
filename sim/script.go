package sim

// replayer makes the choices that a token holds, and stops at one that does not fit.
type replayer struct {
	token *token
	next  int // in token.departures
}

func (c *replayer) begin() { c.next = 0 }

func (c *replayer) choose(r *run) (step, bool) {
	at := len(r.choices)
	if at >= c.token.length {
		return step{}, false
	}
	if c.next == len(c.token.departures) || c.token.departures[c.next].at != at {
		return r.nth(0), true
	}
	d := c.token.departures[c.next]
	if c.next++; d.pick < 0 {
		return d.step, r.allows(d.step)
	}
	return r.nth(int(d.pick)), int(d.pick) < len(r.options)
}

// follower keeps as close as it can to a list of steps that may have gaps, and
// then takes the plainest. It gives up on a run that is past limit.
type follower struct {
	script []step
	limit  int
	next   int
}

func (c *follower) begin() { c.next = 0 }

func (c *follower) choose(r *run) (step, bool) {
	if len(r.choices) >= c.limit {
		return step{}, false
	}
	for c.next < len(c.script) {
		s := c.script[c.next]
		if s.kind == StepTime && !r.idle() {
			break // What was left out has to happen before time can pass.
		}
		if c.next++; r.allows(s) {
			return s, true
		}
	}
	return r.nth(0), true
}

// drawer asks a property tester for every choice.
type drawer struct {
	cfg       *config
	left      int // faults
	countdown int // steps to the next
	faults    []step
	panicked  any // what draw panicked with, for the tester's own goroutine
}

func (c *drawer) begin() { c.left = -1 }

func (c *drawer) choose(r *run) (s step, ok bool) {
	defer func() { c.panicked = recover() }()
	const longestGap = 48
	draw := c.cfg.draw
	if c.left < 0 {
		c.left, c.countdown = draw(c.cfg.budget+1), draw(longestGap)
	}
	if c.countdown--; c.left > 0 && c.countdown < 0 {
		kind := c.cfg.kinds[draw(len(c.cfg.kinds))]
		if c.faults = r.appendFaults(c.faults[:0], []Fault{kind}); len(c.faults) > 0 {
			c.left, c.countdown = c.left-1, draw(longestGap)
			return c.faults[draw(len(c.faults))], true
		}
	}
	if len(r.options) == 1 || len(r.choices) > fairAfter {
		return r.nth(0), true
	}
	return r.nth(draw(len(r.options))), true
}

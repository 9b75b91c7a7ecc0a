package lease

import "time"

// readClocks gives the monotonic time since origin, and how much more the wall clock says has passed.
// It is a variable for tests.
var readClocks = func(origin time.Time) (now, lead time.Duration) {
	t := time.Now()
	now = t.Sub(origin)
	return now, time.Duration(t.UnixNano()-origin.UnixNano()) - now
}

// clock notices when the wall clock jumps ahead. That is all that shows of a machine that was
// suspended. A jump only ever shortens a lease: were the wall clock merely set, to take it for
// time that has passed would cut short the wait between a proof's first two steps.
type clock struct {
	origin      time.Time
	watchesWall bool

	lead     time.Duration // of the wall clock
	jumps    time.Duration // the sum of those that a proof may still precede
	jumpedAt time.Duration // when the last of them was noticed
}

// read is told from when the oldest proof runs that is still in use.
func (c *clock) read(vouched time.Duration) time.Duration {
	const jitter = time.Millisecond // The two clocks are not read at one instant.
	now, lead := readClocks(c.origin)
	c.watchesWall = true
	jump := lead - c.lead
	if jump > jitter {
		c.jumps, c.jumpedAt = c.jumpsSince(vouched)+jump, now
	}
	if jump.Abs() > jitter {
		c.lead = lead
	}
	return now
}

// jumpsSince is at least the time that the monotonic clock has missed since then.
func (c *clock) jumpsSince(then time.Duration) time.Duration {
	if then > c.jumpedAt {
		return 0
	}
	return c.jumps
}

package loop

import "time"

// goClock fires a loop's timers from one of Go's.
type goClock struct {
	loop    *Loop
	timer   *time.Timer
	at      time.Duration // zero while the timer is stopped
	stopped bool
}

func (c *goClock) catchUp() {
	for c.loop.Due() != nil {
		c.loop.FireDue()
		c.loop.Settle()
	}
}

// plan has Go's timer fire no later than next. Firing early is harmless, and
// saves a reset each time a deadline moves on.
func (c *goClock) plan(next time.Duration) {
	now := c.loop.now
	switch {
	case next == Never || c.stopped:
		if c.at != 0 {
			c.timer.Stop()
			c.at = 0
		}
	case c.at > now && c.at <= next:
	case c.timer == nil:
		c.at = next
		c.timer = time.AfterFunc(next-now, c.wake)
	default:
		c.at = next
		c.timer.Reset(next - now)
	}
}

func (c *goClock) wake() {
	c.loop.Lock()
	defer c.loop.Unlock()
}

// Manual leaves a loop's timers to a scheduler, which calls Due and FireDue.
type Manual struct {
	loop    *Loop
	wake    func()
	awaited time.Duration // what Next last returned
}

// Drive takes l off Go's clock. wake, which must not block, is called when
// there is a timer earlier than the one that Next last gave.
func Drive(l *Loop, wake func()) *Manual {
	m := &Manual{loop: l, wake: wake}
	l.driver = m
	return m
}

// Next is the time of the first timer, or Never. It takes the lock.
func (m *Manual) Next() time.Duration {
	m.loop.Hold()
	defer m.loop.Release()
	m.awaited = m.loop.next()
	return m.awaited
}

func (*Manual) catchUp() {}

func (m *Manual) plan(next time.Duration) {
	if next < m.awaited {
		m.awaited = next
		m.wake()
	}
}

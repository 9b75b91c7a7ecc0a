package sched

import (
	"fmt"
	"sync/atomic"
	"time"

	"github.com/zksim/zksim/internal/server/loop"
)

// clock lets a run's virtual time pass. Only the scheduler uses it, but for wakeScheduler.
type clock struct {
	r        *run
	start    time.Time
	now      time.Duration
	movedAt  time.Duration // of the latest step other than time
	lingered time.Duration // since the run was last idle

	timer     *time.Timer
	wake      chan struct{}
	listening atomic.Bool // the scheduler waits on wake
}

func (c *clock) init(r *run) { c.r, c.start, c.wake = r, time.Now(), make(chan struct{}, 1) }

// wakeScheduler ends a sleep, since there may be something to do.
func (c *clock) wakeScheduler() {
	if c.listening.Load() {
		select {
		case c.wake <- struct{}{}:
		default:
		}
	}
}

func (c *clock) noteMove() {
	c.r.outcome.Longest = max(c.r.outcome.Longest, c.now-c.movedAt)
	c.movedAt = c.now
}

// nextEvent is the next time at which the scheduler has something to do, or
// loop.Never. The timers of the code under test are hidden from it.
func (c *clock) nextEvent() time.Duration {
	at := min(c.r.zk.NextTimer(), c.r.faults.nextHealing(), c.r.ending.nextDeadline())
	if wake, ok := c.nextWake(); ok {
		return min(at, wake)
	}
	return at
}

func (c *clock) nextWake() (at time.Duration, ok bool) {
	c.r.mu.Lock()
	defer c.r.mu.Unlock()
	for _, p := range c.r.processes {
		for _, w := range p.waiters {
			if p.canWake() && (!ok || w.at < at) {
				at, ok = w.at, true
			}
		}
	}
	return at, ok
}

// pass lets time go by until something comes of it, or for limit if that is not zero.
func (c *clock) pass(limit time.Duration) {
	r := c.r
	if r.options.isIdle() {
		c.lingered = 0
	} else {
		c.lingered += limit
	}
	began, stuckAt := c.now, c.movedAt+r.Setting.StuckAfter
	for !c.healDue() && !c.fireDue() {
		stuckAt = max(stuckAt, c.notStuckBefore()) // Time alone can bring a new sleeper or deadline.
		end := stuckAt
		if limit > 0 {
			end = min(end, began+limit)
		}
		next := c.nextEvent()
		switch {
		case next <= c.now:
			continue
		case c.now >= stuckAt:
			r.fail(fmt.Errorf("%w: no process can move", ErrStuck))
			return
		case c.now >= end:
			return
		}
		r.seeds.forInstant()
		c.sleep(min(next, end, c.nextLook(began)) - c.now)
		r.options.update()
		if !r.options.isIdle() || !r.healthy() || r.ending.reached() {
			return
		}
		r.seeds.forInstant()
	}
}

// notStuckBefore allows for the waits that the scheduler knows will end.
func (c *clock) notStuckBefore() time.Duration {
	r := c.r
	at, _ := c.nextWake()
	if deadline := r.ending.nextDeadline(); deadline != loop.Never {
		at = max(at, deadline+r.Setting.StuckAfter)
	}
	if r.wasUpset() {
		at = max(at, max(r.troubledAt, r.diedAt)+r.recoveryTime()+r.Setting.StuckAfter)
	}
	return at
}

// nextLook is when to check the invariants again, since the timers of the code
// under test change things with no step. Only the overlay tells when they fire;
// without it the gaps grow with the time that has passed.
func (c *clock) nextLook(idleSince time.Duration) time.Duration {
	switch {
	case len(c.r.invariants) == 0 && c.r.goals.reached == len(c.r.outcome.Goals) && !c.r.ending.calm:
		// The watchdog must hear of a run that spends a day on its tickers.
		return c.now + max(time.Minute, (c.now-idleSince)/64)
	case c.r.overlay == nil:
		return c.now + max(10*time.Millisecond, (c.now-idleSince)/2)
	}
	return c.now + min(time.Duration(c.r.overlay.ZksimNextTimer()), LongestSpan)
}

// healDue ends the first fault whose time is up, and reports whether there was one.
func (c *clock) healDue() bool {
	r := c.r
	fault, ok := r.faults.takeDue(c.now)
	if !ok {
		return false
	}
	if r.observed() {
		r.reportHealing(fault)
	}
	injections[fault.Fault].heal(r, fault)
	r.outcome.Steps++
	r.takeTimeouts()
	return true
}

// fireDue fires a timer of the server or a client, and reports whether anything came of that.
func (c *clock) fireDue() bool {
	r := c.r
	if r.zk.NextTimer() > c.now {
		return false
	}
	r.zk.FireTimer()
	if r.takeTimeouts() {
		return true
	}
	r.options.update() // The end of a wait for a quorum can free a request, and say nothing.
	return !r.options.isIdle()
}

// sleep waits for d, or less if the code under test does something meanwhile.
func (c *clock) sleep(d time.Duration) {
	if c.timer == nil {
		c.timer = time.NewTimer(d)
	} else {
		c.timer.Reset(d)
	}
	c.listening.Store(true)
	select {
	case <-c.wake:
	case <-c.timer.C:
	}
	c.listening.Store(false)
	c.now = time.Since(c.start)
	c.r.zk.ReadClock()
	c.r.quiesce()
	select {
	case <-c.wake:
	default:
	}
}

package guide

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/sched"
)

// effect is a kind of fault, with lengths that come to much the same.
type effect struct {
	kind   sched.Fault // zero for none
	length length
}

type length uint8

const (
	anyLength length = iota
	brief            // the connection lasts, so messages are only late
	outage           // the connection is lost, but not the session
	expiry           // the session is lost too
)

// effectsOf is the order in which a place is tried. What breaks code most often comes twice.
func effectsOf(cfg Config) []effect {
	all := []effect{
		{sched.Disconnect, anyLength}, {sched.Crash, anyLength}, {sched.Depose, anyLength}, {sched.Partition, expiry},
		{sched.Delay, brief}, {sched.Isolate, anyLength}, {sched.Pause, expiry}, {sched.Expire, anyLength},
		{sched.Disconnect, anyLength}, {sched.Crash, anyLength}, {sched.Freeze, anyLength}, {sched.Partition, expiry},
		{sched.Delay, anyLength}, {sched.Failover, anyLength}, {sched.Pause, anyLength}, {sched.Partition, outage},
	}
	return slices.DeleteFunc(all, func(e effect) bool { return !slices.Contains(cfg.Kinds, e.kind) })
}

// lengthOf sorts a fault that has struck.
func lengthOf(fault sched.Step, timeout time.Duration) length {
	switch {
	case !fault.Fault.Lasts():
		return anyLength
	case fault.Span < timeout*2/3:
		return brief
	case fault.Span < timeout:
		return outage
	}
	return expiry
}

// draw is the key span of its class half the time.
func (l length) draw(c *random, timeout time.Duration) time.Duration {
	if l == anyLength {
		return c.span(timeout)
	}
	if c.rng.IntN(2) == 0 {
		return sched.KeySpans(timeout)[l-brief]
	}
	bounds := [...]time.Duration{timeout / 20, timeout * 2 / 3, timeout, timeout * 2}
	return c.between(bounds[l-brief], bounds[l-brief+1])
}

package guide

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/sim/sched"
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

// stance is what a process is about at some place.
type stance uint8

const (
	resting stance = iota
	reading        // or keeping its session
	sendingWrite
	awaitingWrite
	changingFile
	starting // only its member can be struck
	stances
)

// effectsOf is, for each stance, the order in which a place is tried. What breaks code most
// often comes first, and twice. A crash before a read is much the same as one after it.
func effectsOf(cfg Config) (effects [stances][]effect) {
	var (
		lose, crash, expire = effect{kind: sched.Disconnect}, effect{kind: sched.Crash}, effect{kind: sched.Expire}
		late, stall         = effect{sched.Delay, brief}, effect{kind: sched.Delay}
		cut, cutLong        = effect{sched.Partition, outage}, effect{sched.Partition, expiry}
		pause, pauseLong    = effect{kind: sched.Pause}, effect{sched.Pause, expiry}
		depose, isolate     = effect{kind: sched.Depose}, effect{kind: sched.Isolate}
		freeze, failover    = effect{kind: sched.Freeze}, effect{kind: sched.Failover}
		overload, jump      = effect{kind: sched.Overload}, effect{kind: sched.ClockJump}
	)
	effects = [stances][]effect{
		resting:       {cutLong, crash, depose, pauseLong, expire, jump, isolate, overload, crash, cutLong, freeze, stall, pause, lose, failover, cut},
		reading:       {cutLong, lose, late, overload, depose, pauseLong, expire, jump, isolate, crash, lose, cutLong, freeze, late, pause, failover, cut, stall},
		sendingWrite:  {cutLong, lose, crash, late, overload, depose, pauseLong, expire, jump, isolate, overload, lose, cutLong, late, freeze, crash, pause, failover, cut, stall},
		awaitingWrite: {lose, crash, cutLong, late, overload, depose, pauseLong, expire, jump, lose, isolate, crash, lose, late, freeze, cutLong, pause, failover, cut, stall},
		changingFile:  {crash, pauseLong, crash, cutLong},
		starting:      {depose, isolate, freeze, overload, depose, failover},
	}
	for i := range effects {
		effects[i] = slices.DeleteFunc(effects[i], func(e effect) bool { return !slices.Contains(cfg.Kinds, e.kind) })
	}
	return effects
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

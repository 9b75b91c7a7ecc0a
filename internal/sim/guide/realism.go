package guide

import (
	"time"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/sim/machine"
	"github.com/zksim/zksim/internal/sim/sched"
)

// How runs draw the features, and the details of a fault.

// QuirksFor has each kind in half of the runs.
func QuirksFor(chance uint64, off sched.Feature) (q machine.Quirks) {
	draw := func(feature sched.Feature, odds ...uint8) uint8 {
		chance = form.Mix(chance + 1)
		if off.Has(feature) || chance%2 == 0 {
			return 0
		}
		return odds[chance/2%uint64(len(odds))]
	}
	q.Odds[machine.Switch] = draw(sched.Switches, 1, 2, 4, 6)
	q.Odds[machine.Recut] = draw(sched.SplitReads, 1, 3)
	q.Odds[machine.Skew] = draw(sched.Skew, 1)
	return q
}

// drawStalls has a run in four stall about twice.
func (c *random) drawStalls() {
	if !c.cfg.Off.Has(sched.Stalls) && c.rng.IntN(4) == 0 {
		c.stallOdds = 2 + c.moments.of(anyone, anyStep)/2
	}
}

// stallBefore may stall the process whose turn it is, or any if that is nobody's.
func (c *random) stallBefore(v sched.View, next sched.Step) (sched.Step, bool) {
	if c.stallOdds == 0 || c.rng.IntN(c.stallOdds) > 0 {
		return sched.Step{}, false
	}
	s := sched.Step{Kind: sched.StepFault, Fault: sched.Stall, Who: next.Who, Slot: c.point(v)}
	if next.Kind == sched.StepTime || next.Kind == sched.StepApply {
		s.Who = c.rng.Int32N(int32(v.Processes()))
	}
	s.Span = sched.LongestStall(v.SessionTimeout(s))
	if c.rng.IntN(2) == 0 {
		s.Span = c.between(0, s.Span)
	}
	return s, v.CanSuffer(s)
}

// point is after how many a pause is to begin. At zero it begins between two steps.
func (c *random) point(v sched.View) int32 {
	if !v.HasPoints() || c.rng.IntN(3) == 0 {
		return 0
	}
	return 1 + c.rng.Int32N(1<<c.rng.IntN(7))
}

// refine draws what a fault has besides its victim, directions and usual length.
func (c *random) refine(v sched.View, s sched.Step) sched.Step {
	const oneLongIn = 8
	timeout := v.SessionTimeout(s)
	switch {
	case s.Fault == sched.Pause:
		s.Slot = c.point(v)
	case s.Fault == sched.ClockJump:
		s.Span = max(s.Span, time.Second) * [...]time.Duration{1, 1, 10, 1000}[c.rng.IntN(4)]
	case s.Fault.HitsLinks() && v.Members() > 1 && c.rng.IntN(10) == 0:
		s.Slot = sched.ToMember(int32(v.Process(s.Who).Member))
	case v.ProcessesTalk() && !s.Fault.HitsMembers():
		slots := sched.SlotsOf(v, s.Fault, s.Who)
		s.Slot = slots[min(c.rng.IntN(3), len(slots)-1)]
		if s.IsToPeer() {
			s.Slot = slots[2+c.rng.IntN(len(slots)-2)]
		}
	}
	if !s.Fault.CanBeLong() || s.Span < timeout || c.cfg.Off.Has(sched.LongOutages) || c.rng.IntN(oneLongIn) > 0 {
		return s
	}
	long := s
	long.Span = [...]time.Duration{time.Minute, 150 * time.Second, sched.LongestOutage}[c.rng.IntN(3)]
	if long.Span > s.Span && v.CanSuffer(long) {
		return long
	}
	return s
}

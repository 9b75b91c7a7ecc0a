package sim

import (
	"slices"
	"time"
)

// aim is a sort of moment at which to strike.
type aim uint8

const (
	anyStep    aim = iota
	writeReply     // a write has landed, and its reply is on the way
	anyReply       // or an event
	request
	idle // time is about to pass
	aims
)

// census counts the moments of each sort in a run.
type census [aims]int

func (a aim) fits(o *option) bool {
	switch a {
	case writeReply:
		return o.kind == StepReply && o.move.IsWrite()
	case anyReply:
		return o.kind == StepReply
	case request:
		return o.kind == StepRequest
	case idle:
		return o.kind == StepTime
	}
	return true
}

func (c *census) count(o *option) {
	for a := range aims {
		if a.fits(o) {
			c[a]++
		}
	}
}

// plannedFault strikes before the nth moment of its sort, or the first after
// that at which it can.
type plannedFault struct {
	kind    Fault
	aim     aim
	nth     int
	follows bool // nth counts from the previous fault, whose victim it shares
	midway  bool // if idle, some time passes first
}

type faultPlan struct {
	faults []plannedFault
	victim int32
}

// drawFaults varies the mix from run to run, as in swarm testing: a bug that
// needs two faults tends to need two alike, or two close together.
func (c *random) drawFaults() {
	count := c.cfg.budget
	if c.rng.IntN(5) < 2 {
		count = c.rng.IntN(count + 1)
	}
	alike := c.rng.IntN(2) == 0
	var f plannedFault
	for i := range min(count, c.cfg.stepLimit) {
		if i == 0 || !alike {
			f = c.drawFault()
		}
		f.nth, f.midway = c.ordinal(max(c.census[f.aim]-1+i, 0)), c.rng.IntN(2) == 0
		if f.follows = i > 0 && c.rng.IntN(3) == 0; f.follows {
			f.nth = c.rng.IntN(1 + c.rng.IntN(6))
		}
		c.plan.faults = append(c.plan.faults, f)
	}
}

func (c *random) drawFault() plannedFault {
	f := plannedFault{kind: c.cfg.kinds[c.rng.IntN(len(c.cfg.kinds))]}
	sorts := []aim{writeReply, writeReply, anyReply, request, idle, idle, anyStep}
	// Losing a message is the commonest way to go wrong, and does nothing while idle.
	if slices.Contains(c.cfg.kinds, Disconnect) && c.rng.IntN(5) == 0 || f.kind == Disconnect {
		f.kind, sorts = Disconnect, []aim{writeReply, writeReply, writeReply, anyReply, request, anyStep}
	}
	if f.aim = sorts[c.rng.IntN(len(sorts))]; c.census[f.aim] == 0 {
		f.aim = anyStep
	}
	return f
}

// faultBefore returns the fault that is due before o, or the wait that leads up to it.
func (c *random) faultBefore(r *run, o *option) (step, bool) {
	for i := range c.plan.faults {
		f := &c.plan.faults[i]
		if f.follows || f.nth > c.seen[f.aim] || !f.aim.fits(o) {
			continue
		}
		s, ok := c.target(r, f.kind, o)
		if !ok {
			continue
		}
		if f.midway && r.idle() {
			f.midway = false
			if wait := c.lead(r, r.sessionTimeout(s)); wait > 0 {
				return step{kind: StepTime, span: wait}, true
			}
		}
		c.plan.faults = slices.Delete(c.plan.faults, i, i+1)
		if c.plan.victim = -1; i < len(c.plan.faults) && c.plan.faults[i].follows {
			next := &c.plan.faults[i]
			next.follows, next.nth, c.plan.victim = false, next.nth+c.seen[next.aim], s.actor()
			if next.nth == c.seen[next.aim] && c.rng.IntN(2) == 0 {
				next.aim, next.nth = anyStep, 0 // At once.
			}
		}
		return s, true
	}
	return step{}, false
}

// target completes a fault. It hits the process whose message is in flight, if there is one.
func (c *random) target(r *run, kind Fault, o *option) (step, bool) {
	s := step{kind: StepFault, fault: kind}
	candidates := int32(len(r.processes))
	switch {
	case kind == Failover:
		candidates = int32(r.members)
		if s.who = c.rng.Int32N(candidates); o.move != nil && c.rng.IntN(2) == 0 {
			s.who = int32(o.move.Member)
		}
	case r.faults.total() > 0 && c.plan.victim >= 0 && c.plan.victim < candidates && c.rng.IntN(4) > 0:
		s.who = c.plan.victim
	case o.kind == StepTime || o.kind == StepApply:
		s.who = c.rng.Int32N(candidates)
	default:
		s.who = o.who
	}
	for tried := int32(1); !r.canSuffer(s); tried++ {
		if s.who = (s.who + 1) % candidates; tried == candidates {
			return s, false
		}
	}
	if kind.lasts() {
		variants := kind.variants()
		s.ways, s.span = variants[c.rng.IntN(len(variants))], c.span(r.sessionTimeout(s))
	}
	return s, true
}

// lead is how long to wait so that a fault is under way when the next sleeper wakes.
func (c *random) lead(r *run, timeout time.Duration) time.Duration {
	before := c.span(timeout) * 9 / 10
	next, ok := r.nextWake()
	if !ok {
		return before.Truncate(time.Millisecond)
	}
	if gap := next - r.now; before >= gap {
		before = time.Duration(c.rng.Int64N(int64(gap) + 1))
	}
	return (next - r.now - before).Truncate(time.Millisecond)
}

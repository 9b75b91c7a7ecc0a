package guide

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/sim/sched"
)

// plannedFault strikes before its victim's nth moment of some kind, or the
// first after that at which it can.
type plannedFault struct {
	kind      sched.Fault
	moment    moment
	victim    int32
	nth       int
	notBefore time.Duration
	follows   bool // nth counts from the previous fault, whose victim it takes
	atWork    bool // it waits for an idle moment at which it can hit the member of a process that sleeps
	midway    bool // if idle, some time passes first
}

// planSwarm varies the mix from run to run: a bug that needs two faults tends
// to need two alike, or two close together.
func (c *random) planSwarm() {
	count := c.cfg.aimed()
	if c.rng.IntN(2) == 0 {
		count = c.rng.IntN(count + 1)
	}
	alike := c.rng.IntN(2) == 0
	var f plannedFault
	for i := range min(count, c.cfg.StepLimit) {
		if i == 0 || !alike {
			f = c.drawFault()
		}
		f.nth, f.midway = c.ordinal(max(c.moments.of(anyone, f.moment)-1+i, 0)), c.rng.IntN(2) == 0
		if f.atWork {
			f.midway = c.rng.IntN(4) > 0
			f.nth = c.rng.IntN(f.nth + 1) // It may have to let several go by.
		}
		f.follows = i > 0 && c.rng.IntN(3) == 0
		if f.follows {
			f.nth = c.rng.IntN(1 + c.rng.IntN(6))
		}
		c.plan = append(c.plan, f)
	}
	if len(c.plan) > 0 && c.cfg.Members > 1 && c.rng.IntN(4) == 0 {
		c.planOpening()
	}
}

// planOpening has the processes start on an ensemble that is in trouble already.
// Its members then differ for the whole of a short run.
func (c *random) planOpening() {
	kinds := slices.DeleteFunc(slices.Clone(c.cfg.Kinds), func(kind sched.Fault) bool { return !kind.NeedsEnsemble() })
	if len(kinds) > 0 {
		c.plan[0] = plannedFault{kind: kinds[c.rng.IntN(len(kinds))], moment: anyStep, victim: anyone}
	}
}

func (c *random) drawFault() plannedFault {
	faults := c.cfg.Kinds
	f := plannedFault{kind: faults[c.rng.IntN(len(faults))], victim: anyone}
	kinds := []moment{writeReply, anyReply, anyCall, idle, idle, anyStep}
	if f.kind == sched.Disconnect { // While idle it loses nothing.
		kinds = []moment{writeReply, writeReply, anyReply, anyCall, anyStep}
	}
	if f.kind.HitsMembers() { // What it does to sessions takes time.
		kinds = []moment{writeReply, anyCall, idle, idle, idle, idle}
	}
	f.moment = kinds[c.rng.IntN(len(kinds))]
	f.atWork = f.kind.HitsMembers() && f.moment == idle && c.moments.of(anyone, sleeping) > 0 && c.rng.IntN(4) > 0
	if c.moments.of(anyone, f.moment) == 0 {
		f.moment = anyStep
	}
	return f
}

// faultBefore returns the fault that is due before o, or the wait that leads up to it.
func (c *random) faultBefore(v sched.View, o candidate) (sched.Step, bool) {
	for i := range c.plan {
		f := &c.plan[i]
		counted := f.victim
		if f.moment == idle || f.moment == anyStep {
			counted = anyone
		}
		if f.follows || v.Now() < f.notBefore || f.nth > c.seen.of(counted, f.moment) || !f.moment.fits(v, o) || counted != anyone && counted != o.Actor() {
			continue
		}
		s, ok := c.target(v, f, o)
		if !ok {
			continue
		}
		if f.midway && sched.Idle(v) {
			f.midway = false
			if wait := c.lead(v, v.SessionTimeout(s), f.atWork); wait > 0 {
				return sched.Step{Kind: sched.StepTime, Span: wait}, true
			}
		}
		c.plan = slices.Delete(c.plan, i, i+1)
		if i < len(c.plan) && c.plan[i].follows {
			c.follow(&c.plan[i], s)
		}
		return s, true
	}
	return sched.Step{}, false
}

func (c *random) follow(next *plannedFault, previous sched.Step) {
	next.follows, next.notBefore = false, 0
	if !previous.Fault.HitsMembers() && previous.Fault != sched.Crash {
		next.victim = previous.Who
	}
	switch {
	case next.nth == 0 && c.rng.IntN(2) == 0:
		next.moment = anyStep // At once.
	case next.moment == idle || next.moment == anyStep:
		next.nth += c.seen.of(anyone, next.moment)
	default:
		next.nth += c.seen.of(next.victim, next.moment)
	}
}

// target aims a fault. It hits the process whose message is in flight, or
// while idle, more often than not, one that sleeps: that is how work is simulated.
func (c *random) target(v sched.View, f *plannedFault, o candidate) (sched.Step, bool) {
	s := sched.Step{Kind: sched.StepFault, Fault: f.kind}
	candidates := sched.Targets(v, f.kind)
	switch {
	case f.atWork:
		if !c.aimAtSleeper(v, &s) {
			return s, false
		}
	case f.kind.HitsMembers():
		s.Who = c.rng.Int32N(candidates)
		if member, involved := v.Member(o.index); involved && c.rng.IntN(2) == 0 {
			s.Who = int32(member)
		}
	case f.victim != anyone:
		s.Who = f.victim
	case o.Kind == sched.StepTime || o.Kind == sched.StepApply:
		s.Who = c.rng.Int32N(candidates)
		for tries := c.rng.Int32N(2) * candidates; tries > 0 && !v.Process(s.Who).Waiting; tries-- {
			s.Who = (s.Who + 1) % candidates
		}
	default:
		s.Who = o.Who
		if peer := v.Options()[o.index].Peer; peer != sched.Nobody && c.rng.IntN(2) == 0 {
			s.Who = peer
		}
	}
	return c.complete(v, s)
}

// complete moves a fault on to the first target that can suffer it, and draws its directions and length.
func (c *random) complete(v sched.View, s sched.Step) (sched.Step, bool) {
	kind, candidates := s.Fault, sched.Targets(v, s.Fault)
	for tried := int32(1); !v.CanSuffer(s); tried++ {
		s.Who = (s.Who + 1) % candidates
		if tried == candidates {
			return s, false
		}
	}
	if kind.HasSpan() {
		variants := sched.VariantsOf(v, kind)
		s.Ways, s.Span = variants[c.rng.IntN(len(variants))], c.span(v.SessionTimeout(s))
	}
	if kind.HitsMembers() { // Clients ride out a short one by moving.
		s.Span = max(s.Span, c.span(v.SessionTimeout(s)))
	}
	if kind == sched.Depose && c.rng.IntN(2) == 0 {
		s.Ways = kind.Variants()[0] // A slow election drives every client to the old leader, and so they never differ.
	}
	return c.refine(v, s), true
}

func (c *random) aimAtSleeper(v sched.View, s *sched.Step) bool {
	for _, who := range c.rng.Perm(v.Processes()) {
		p := v.Process(int32(who))
		s.Who = int32(p.Member)
		if p.Waiting && v.CanSuffer(*s) {
			return true
		}
	}
	return false
}

// lead is how long to wait so that a fault is under way when the next sleeper wakes, or begins at any time of its sleep.
func (c *random) lead(v sched.View, timeout time.Duration, anyTime bool) time.Duration {
	before := c.span(timeout) * 9 / 10
	next, ok := v.NextWake()
	if !ok {
		return before.Truncate(time.Millisecond)
	}
	if gap := next - v.Now(); before >= gap || anyTime {
		before = time.Duration(c.rng.Int64N(int64(gap) + 1))
	}
	return (next - v.Now() - before).Truncate(time.Millisecond)
}

// span is a fault's length: mostly a key one, else near a timeout, else any.
func (c *random) span(timeout time.Duration) time.Duration {
	switch keys := sched.KeySpans(timeout); c.rng.IntN(10) {
	case 0:
		return c.between(0, timeout/3)
	case 1:
		return c.between(timeout/3, timeout*2/3+timeout/20) // the read timeout and the lease
	case 2:
		return c.between(timeout*2/3, timeout+timeout/4) // the session timeout
	case 3:
		return c.between(timeout, 3*timeout)
	case 4, 5:
		return keys[0]
	case 6:
		return keys[1]
	default:
		return keys[2]
	}
}

func (c *random) between(low, high time.Duration) time.Duration {
	return max(time.Millisecond, (low + time.Duration(c.rng.Int64N(int64(high-low)))).Truncate(time.Millisecond))
}

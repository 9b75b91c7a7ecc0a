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
	anyCall        // a call's request or reply is on the way
	anyReply       // or an event
	idle           // time is about to pass
	aims
)

func (a aim) fits(o *option) bool {
	switch a {
	case writeReply:
		return o.kind == StepReply && o.move.IsWrite()
	case anyCall:
		return o.move != nil && o.move.IsCall()
	case anyReply:
		return o.kind == StepReply
	case idle:
		return o.kind == StepTime
	}
	return true
}

// anyone stands for every process.
const anyone = -1

// census counts the moments of each sort in a run: anyone's, then each process's.
type census [][aims]int

func (c census) of(who int32, a aim) int {
	if int(who)+1 >= len(c) {
		return 0
	}
	return c[who+1][a]
}

func (c *census) count(o *option) {
	own := 0
	if o.kind != StepTime && o.kind != StepApply {
		own = int(o.who) + 1
	}
	for len(*c) <= own {
		*c = append(*c, [aims]int{})
	}
	for a := range aims {
		if a.fits(o) {
			if (*c)[0][a]++; own > 0 {
				(*c)[own][a]++
			}
		}
	}
}

// plannedFault strikes before its victim's nth moment of some sort, or the
// first after that at which it can.
type plannedFault struct {
	kind    Fault
	aim     aim
	victim  int32
	nth     int
	follows bool // nth counts from the previous fault, whose victim it takes
	midway  bool // if idle, some time passes first
}

// planSweep gives a share of the runs to trying, one by one, every pair of
// places at which a process can lose a message. Chance would try some twice
// and others never.
func (c *random) planSweep() bool {
	const period = 5
	processes := uint64(len(c.census) - 1)
	if c.index%period >= 2 || c.cfg.budget < 2 || processes == 0 || !slices.Contains(c.cfg.kinds, Disconnect) {
		return false
	}
	sort, turn := [...]aim{writeReply, anyCall}[c.index%period], uint64((c.index-plainRuns)/period)
	victim := int32(turn % processes)
	places := uint64(c.census.of(victim, sort) + 1) // A retry makes one more.
	pairs := places * (places/2 + 1)
	if turn /= processes; turn >= pairs {
		return false
	}
	const prime = 1<<31 - 1 // So the walk visits each pair once.
	pair := (turn*prime + mix(c.cfg.seed)>>32) % pairs
	first := pair % places
	for _, nth := range [...]uint64{first, (first + pair/places) % places} {
		c.plan = append(c.plan, plannedFault{kind: Disconnect, aim: sort, victim: victim, nth: int(nth)})
	}
	return true
}

// planSwarm varies the mix from run to run: a bug that needs two faults tends
// to need two alike, or two close together.
func (c *random) planSwarm() {
	count := c.cfg.budget
	if c.rng.IntN(2) == 0 {
		count = c.rng.IntN(count + 1)
	}
	alike := c.rng.IntN(2) == 0
	var f plannedFault
	for i := range min(count, c.cfg.stepLimit) {
		if i == 0 || !alike {
			f = c.drawFault()
		}
		f.nth, f.midway = c.ordinal(max(c.census.of(anyone, f.aim)-1+i, 0)), c.rng.IntN(2) == 0
		if f.follows = i > 0 && c.rng.IntN(3) == 0; f.follows {
			f.nth = c.rng.IntN(1 + c.rng.IntN(6))
		}
		c.plan = append(c.plan, f)
	}
}

func (c *random) drawFault() plannedFault {
	f := plannedFault{kind: c.cfg.kinds[c.rng.IntN(len(c.cfg.kinds))], victim: anyone}
	sorts := []aim{writeReply, anyReply, anyCall, idle, idle, anyStep}
	if f.kind == Disconnect { // While idle it loses nothing.
		sorts = []aim{writeReply, writeReply, anyReply, anyCall, anyStep}
	}
	if f.aim = sorts[c.rng.IntN(len(sorts))]; c.census.of(anyone, f.aim) == 0 {
		f.aim = anyStep
	}
	return f
}

// faultBefore returns the fault that is due before o, or the wait that leads up to it.
func (c *random) faultBefore(r *run, o *option) (step, bool) {
	for i := range c.plan {
		f := &c.plan[i]
		counted := f.victim
		if f.aim == idle || f.aim == anyStep {
			counted = anyone
		}
		if f.follows || f.nth > c.seen.of(counted, f.aim) || !f.aim.fits(o) || counted != anyone && counted != o.actor() {
			continue
		}
		s, ok := c.target(r, f, o)
		if !ok {
			continue
		}
		if f.midway && r.idle() {
			f.midway = false
			if wait := c.lead(r, r.sessionTimeout(s)); wait > 0 {
				return step{kind: StepTime, span: wait}, true
			}
		}
		if c.plan = slices.Delete(c.plan, i, i+1); i < len(c.plan) && c.plan[i].follows {
			c.follow(&c.plan[i], s)
		}
		return s, true
	}
	return step{}, false
}

func (c *random) follow(next *plannedFault, previous step) {
	if next.follows = false; previous.fault != Failover && previous.fault != Crash {
		next.victim = previous.who
	}
	switch {
	case next.nth == 0 && c.rng.IntN(2) == 0:
		next.aim = anyStep // At once.
	case next.aim == idle || next.aim == anyStep:
		next.nth += c.seen.of(anyone, next.aim)
	default:
		next.nth += c.seen.of(next.victim, next.aim)
	}
}

// target completes a fault. It hits the process whose message is in flight, or
// while idle, more often than not, one that sleeps: that is how work is simulated.
func (c *random) target(r *run, f *plannedFault, o *option) (step, bool) {
	s := step{kind: StepFault, fault: f.kind}
	candidates := int32(len(r.processes))
	switch {
	case f.kind == Failover:
		candidates = int32(r.members)
		if s.who = c.rng.Int32N(candidates); o.move != nil && c.rng.IntN(2) == 0 {
			s.who = int32(o.move.Member)
		}
	case f.victim != anyone:
		s.who = f.victim
	case o.kind == StepTime || o.kind == StepApply:
		s.who = c.rng.Int32N(candidates)
		for tries := c.rng.Int32N(2) * candidates; tries > 0 && len(r.processes[s.who].waiters) == 0; tries-- {
			s.who = (s.who + 1) % candidates
		}
	default:
		s.who = o.who
	}
	for tried := int32(1); !r.canSuffer(s); tried++ {
		if s.who = (s.who + 1) % candidates; tried == candidates {
			return s, false
		}
	}
	if f.kind.lasts() {
		variants := f.kind.variants()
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

// span is a fault's length: mostly a key one, else near a timeout, else any.
func (c *random) span(timeout time.Duration) time.Duration {
	between := func(low, high time.Duration) time.Duration {
		return max(time.Millisecond, (low + time.Duration(c.rng.Int64N(int64(high-low)))).Truncate(time.Millisecond))
	}
	switch keys := keySpans(timeout); c.rng.IntN(10) {
	case 0:
		return between(0, timeout/3)
	case 1:
		return between(timeout/3, timeout*2/3+timeout/20) // the read timeout and the lease
	case 2:
		return between(timeout*2/3, timeout+timeout/4) // the session timeout
	case 3:
		return between(timeout, 3*timeout)
	case 4, 5:
		return keys[0]
	case 6:
		return keys[1]
	default:
		return keys[2]
	}
}

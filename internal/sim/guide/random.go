package guide

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/sim/sched"
)

type strategy uint8

const (
	// uniform finds races between neighbouring steps.
	uniform strategy = iota
	// lingering is uniform, but slow to resume a goroutine that has yielded, and
	// so finds what overlaps with its work.
	lingering
	// lottery is partial order sampling: the actor with the highest rank goes,
	// and then draws a new one.
	lottery
	// priorities is PCT: ranks are fixed, but at a few steps the one who goes
	// drops to the bottom. It holds a process back for long.
	priorities
)

// plainRuns come first and are uniform, as the commonest bugs show soonest so.
const plainRuns = 20

// FairAfter is the step from which every other choice is uniform, so that a
// process which spins while it waits for another cannot starve it.
const FairAfter = 2000

// wireTimes are what a message, or a member's lag, may take in a slow run.
var wireTimes = [...]time.Duration{time.Millisecond, 2 * time.Millisecond, 10 * time.Millisecond, 50 * time.Millisecond}

// random draws a strategy and a plan of faults, then follows them. It has no feedback but the first run's moments.
type random struct {
	cfg     *Config
	moments moments // of the first run, which has no fault
	index   int     // among the runs that start afresh
	pcg     rand.PCG
	rng     *rand.Rand

	strategy  strategy
	slow      bool  // its messages take time
	stallOdds int   // one step in so many has one before it; zero for none
	downtime  int32 // the slot of the time after which a service starts again, or anyDowntime
	ranks     ranks
	demotions []int
	plan      []plannedFault
	seen      moments
	unaimed   int // the faults of barrages so far
}

// anyDowntime leaves the time after which a service starts again to the strategy.
const anyDowntime = -1

// reset makes what follows depend on seed alone.
func (c *random) reset(seed uint64) {
	c.pcg.Seed(form.Mix(c.cfg.Seed), form.Mix(seed))
	c.strategy, c.slow, c.downtime, c.demotions, c.plan = uniform, false, anyDowntime, c.demotions[:0], c.plan[:0]
	c.stallOdds, c.unaimed = 0, 0
	c.ranks.clear()
}

// begin depends only on the seed, the index and the moments, so any worker can make any run.
func (c *random) begin(a *Attempt) {
	index := a.number
	c.reset(uint64(index) + uint64(c.cfg.Members)<<32)
	c.index, c.seen = index, c.seen[:0]
	if index == 0 || a.isProbe {
		return
	}
	if a.isCalm {
		c.reset(a.seed)
		return
	}
	c.drawStalls()
	c.slow = c.cfg.Budget > 0 && c.rng.IntN(3) == 0
	if index >= plainRuns {
		c.drawStrategy(0)
	}
	c.planSwarm()
	for i := 0; a.extra > 0 && i < len(c.plan); i++ { // The first run's moments are all early.
		c.plan[i].notBefore = c.between(0, c.cfg.ServiceTime+a.extra)
	}
}

// faultsLeft is how many more may be aimed.
func (c *random) faultsLeft(v sched.View) int { return c.cfg.aimed() + c.unaimed - v.Faults() }

// drawStrategy is for the steps after the given one.
func (c *random) drawStrategy(at int) {
	c.strategy = [...]strategy{uniform, uniform, lingering, lingering, lottery, lottery, priorities}[c.rng.IntN(7)]
	if c.strategy == priorities {
		for range [...]int{0, 1, 1, 1, 2, 2, 3}[c.rng.IntN(7)] {
			c.demotions = append(c.demotions, at+c.ordinal(max(c.moments.of(anyone, anyStep)-at, 0)))
		}
	}
}

// ordinal picks a number up to n. Early moments get more than their share, lest
// a long tail of polling drown them.
func (c *random) ordinal(n int) int {
	if c.rng.IntN(4) == 0 {
		n = min(n, 24)
	}
	return c.rng.IntN(n + 1)
}

func (c *random) choose(v sched.View) sched.Step {
	if c.slow && c.rng.IntN(4) == 0 {
		if d := wireTimes[c.rng.IntN(len(wireTimes))]; v.CanLinger(d) {
			return sched.Linger(d)
		}
	}
	next := upcoming(v, c.pick(v))
	if s, ok := c.faultBefore(v, next); ok {
		return s
	}
	if s, ok := c.stallBefore(v, next.Step); ok {
		return s
	}
	if c.index == 0 || len(c.plan) > 0 {
		c.seen.count(v, next)
	}
	if v.Options()[next.index].Restarts && c.downtime != anyDowntime {
		next.Slot = c.downtime
	}
	return next.Step
}

func (c *random) pick(v sched.View) int {
	options, at := v.Options(), v.Taken()
	if c.strategy == lottery {
		*c.ranks.of(v.Turn()) = unranked
	} else if slices.Contains(c.demotions, at) {
		*c.ranks.of(v.Turn()) = -1 - at
	}
	if len(options) == 1 {
		return 0
	}
	i := c.rng.IntN(len(options))
	switch {
	case c.strategy == uniform || at%2 == 0 && at > max(FairAfter, 2*c.moments.of(anyone, anyStep)):
	case c.strategy == lingering:
		for tries := 0; tries < 16 && options[i].Kind == sched.StepResume && !options[i].Starts && c.rng.IntN(8) > 0; tries++ {
			i = c.rng.IntN(len(options))
		}
	default:
		// Starting at a random option makes a fair choice among one actor's.
		from, best := i, c.rank(options[i].Actor())
		for n := range options {
			j := from + n
			if j >= len(options) {
				j -= len(options)
			}
			if rank := c.rank(options[j].Actor()); rank > best {
				i, best = j, rank
			}
		}
	}
	return i
}

func (c *random) rank(actor int32) int {
	rank := c.ranks.of(actor)
	if *rank == unranked {
		*rank = 1 + c.rng.IntN(1<<30)
	}
	return *rank
}

// ranks has a number for each actor. It is asked for every option of a step, so it is no map.
type ranks struct{ processes, members []int }

const unranked = 0

func (r *ranks) clear() {
	clear(r.processes)
	clear(r.members)
}

func (r *ranks) of(actor int32) *int {
	list := &r.processes
	if actor >= sched.FirstMember {
		list, actor = &r.members, actor-sched.FirstMember
	}
	for len(*list) <= int(actor) {
		*list = append(*list, unranked)
	}
	return &(*list)[actor]
}

package guide

import (
	"math/rand/v2"
	"slices"

	"github.com/zksim/zksim/internal/sim/sched"
)

// Chooser makes the choices of one attempt after another.
type Chooser struct {
	chain   []*Attempt // the attempt, after its ancestors
	next    int        // in chain
	random  random
	striker striker
	gunner  gunner
	tracker tracker
	ending  ending
}

// NewChooser returns one that has yet to be given an attempt.
func NewChooser() *Chooser {
	c := new(Chooser)
	c.random.rng = rand.New(&c.random.pcg)
	c.striker.random, c.gunner.random = &c.random, &c.random
	return c
}

// Follow has c make a's run.
func (c *Chooser) Follow(a *Attempt) {
	c.chain = c.chain[:0]
	for ; a != nil; a = a.parent {
		c.chain = append(c.chain, a)
	}
	slices.Reverse(c.chain)
	c.random.cfg, c.random.moments = &c.chain[0].guide.cfg, c.chain[0].guide.moments
}

// Begin is for sched.Chooser.
func (c *Chooser) Begin() {
	c.next = 1
	c.random.begin(c.chain[0])
	c.striker.begin()
	c.gunner.arm(nil)
	c.tracker.begin()
}

// Choose is for sched.Chooser.
func (c *Chooser) Choose(v sched.View) (sched.Step, bool) {
	for ; c.next < len(c.chain) && c.chain[c.next].at == v.Taken(); c.next++ {
		c.branch(v, c.chain[c.next])
	}
	s, due := c.striker.atOnce(v)
	if !due {
		s = c.gunner.inPlaceOf(v, c.striker.inPlaceOf(v, c.random.choose(v)))
	}
	if s.Kind == sched.StepFault && s.Fault != sched.Stall {
		c.striker.latest = s
	}
	c.tracker.before(v, s)
	return s, true
}

func (c *Chooser) branch(v sched.View, a *Attempt) {
	r := &c.random
	downtime := r.downtime
	r.reset(^uint64(a.number))
	r.slow, r.downtime = r.cfg.Budget > 0 && r.rng.IntN(6) == 0, downtime
	r.drawStalls()
	if a.strike.effect.kind == 0 || r.rng.IntN(2) == 0 {
		r.drawStrategy(a.at)
	}
	c.striker.arm(v, a.strike)
	c.gunner.arm(a.barrages)
}

// Observe is for sched.Chooser.
func (c *Chooser) Observe(v sched.View) { c.tracker.after(v) }

// End is for sched.Chooser.
func (c *Chooser) End(o *sched.Outcome) { c.ending = endingOf(o) }

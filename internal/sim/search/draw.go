package search

import (
	"github.com/zksim/zksim/internal/sim/guide"
	"github.com/zksim/zksim/internal/sim/sched"
)

// drawer asks a property tester for every choice.
type drawer struct {
	noFeedback
	cfg       *Config
	left      int // faults
	countdown int // steps to the next
	faults    []sched.Step
	drawn     []int // for a run that is made again
	next      int   // in drawn
	panicked  any   // what draw panicked with, for the tester's own goroutine
}

func (c *drawer) Begin() { c.left, c.next = -1, 0 }

func (c *drawer) draw(n int) int {
	if c.next == len(c.drawn) {
		c.drawn = append(c.drawn, c.cfg.Draw(n))
	}
	c.next++
	return min(c.drawn[c.next-1], n-1)
}

func (c *drawer) Choose(v sched.View) (s sched.Step, ok bool) {
	defer func() { c.panicked = recover() }()
	const longestGap = 48
	draw := c.draw
	if c.left < 0 {
		c.left, c.countdown = draw(c.cfg.Budget+1), draw(longestGap)
	}
	c.countdown--
	if c.left > 0 && c.countdown < 0 {
		kinds := c.cfg.kindsFor(v.Members())
		kind := kinds[draw(len(kinds))]
		c.faults = sched.AppendFaults(c.faults[:0], v, kind)
		if len(c.faults) > 0 {
			c.left, c.countdown = c.left-1, draw(longestGap)
			return c.faults[draw(len(c.faults))], true
		}
	}
	if len(v.Options()) == 1 || v.Taken() > guide.FairAfter {
		return sched.Nth(v, 0), true
	}
	return sched.Nth(v, draw(len(v.Options()))), true
}

func drawOnce(s *search, rn *sched.Runner) {
	d := &drawer{cfg: s.cfg}
	j := s.job(d)
	if s.shared.Overlaid() {
		j.Seed = uint64(s.cfg.Draw(1 << 16))
	}
	if j.Seed != 0 {
		j.Quirks = guide.QuirksFor(j.Seed, s.cfg.Off)
	}
	if j.Setting.Members > 1 {
		j.Setting.Layout = s.cfg.Draw(j.Setting.Layouts())
	}
	o := rn.Run(j)
	if d.panicked != nil {
		panic(d.panicked) // It is how a tester abandons a case.
	}
	s.count(&o)
	s.meet(&o, "")
}

package sim

import (
	"math/rand/v2"
	"slices"
	"time"
)

type strategy uint8

const (
	uniform    strategy = iota
	sticky              // mostly stays with one actor
	priorities          // PCT: the highest goes first, and at a few steps drops to the bottom
)

// fairAfter is the step from which every run is uniform, so that a process
// which spins while it waits for another cannot starve it.
const fairAfter = 2000

// random draws a strategy and a plan of faults for each run, then follows them.
type random struct {
	cfg    *config
	census census // of the first run, which has no fault
	index  int
	pcg    rand.PCG
	rng    *rand.Rand

	strategy  strategy
	ranks     map[int32]int
	demotions []int
	plan      faultPlan
	seen      census
}

func newRandom(cfg *config, c census) *random {
	ch := &random{cfg: cfg, census: c, ranks: make(map[int32]int)}
	ch.rng = rand.New(&ch.pcg)
	return ch
}

// begin depends only on the seed, the index and the census, so any worker can make any run.
func (c *random) begin() {
	c.pcg.Seed(mix(c.cfg.seed), mix(uint64(c.index)+1))
	c.strategy, c.demotions, c.seen = uniform, c.demotions[:0], census{}
	clear(c.ranks)
	c.plan.faults = c.plan.faults[:0]
	if c.index == 0 {
		return
	}
	c.strategy = [...]strategy{uniform, uniform, sticky, priorities, priorities, priorities}[c.rng.IntN(6)]
	if c.strategy == priorities {
		for range [...]int{0, 1, 1, 1, 2, 2, 3}[c.rng.IntN(7)] {
			c.demotions = append(c.demotions, c.ordinal(c.census[anyStep]))
		}
	}
	c.drawFaults()
}

// ordinal picks one of about n moments. Early ones get more than their share,
// lest a long tail of polling drown them.
func (c *random) ordinal(n int) int {
	if c.rng.IntN(4) == 0 {
		n = min(n, 24)
	}
	return c.rng.IntN(n + 1)
}

func (c *random) choose(r *run) (step, bool) {
	o := &r.options[c.pick(r)]
	if s, ok := c.faultBefore(r, o); ok {
		return s, true
	}
	c.seen.count(o)
	return o.step, true
}

func (c *random) pick(r *run) int {
	options := r.options
	if slices.Contains(c.demotions, len(r.choices)) {
		c.ranks[r.turn] = -len(r.choices)
	}
	if len(options) == 1 {
		return 0
	}
	if c.strategy == uniform || len(r.choices) > max(fairAfter, 2*c.census[anyStep]) && len(r.choices)%2 == 0 {
		return c.rng.IntN(len(options))
	}
	actor := r.turn
	if c.strategy == priorities {
		actor = options[0].actor()
		for i := range options[1:] {
			if other := options[i+1].actor(); c.rank(other) > c.rank(actor) {
				actor = other
			}
		}
	} else if c.rng.IntN(6) == 0 {
		return c.rng.IntN(len(options))
	}
	first := slices.IndexFunc(options, func(o option) bool { return o.actor() == actor })
	if first < 0 {
		return c.rng.IntN(len(options))
	}
	n := 1
	for first+n < len(options) && options[first+n].actor() == actor {
		n++
	}
	return first + c.rng.IntN(n)
}

func (c *random) rank(actor int32) int {
	rank, ok := c.ranks[actor]
	if !ok {
		rank = 1 + c.rng.IntN(1<<30)
		c.ranks[actor] = rank
	}
	return rank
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

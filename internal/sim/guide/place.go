package guide

import (
	"math/rand/v2"
	"time"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/sim/sched"
)

// maxSpots is how many a place keeps.
const maxSpots = 4

// spot is a step of a past run, and a process to strike before it.
type spot struct {
	attempt    *Attempt
	at, victim int32
	faults     int32 // before it
	way        sched.Ways
	lull       time.Duration // as in a strike
	role       form.Hash     // of the victim
}

// place gathers the spots that look alike, and have the fewest faults before them.
type place struct {
	key    form.Hash
	stance stance
	isLate bool // only long runs come here
	spin   int  // where it starts among the effects
	tries  int

	spots []spot
	seen  int // since it was last tried

	latest               *Attempt // to come here
	repeats, mostRepeats int      // in its run, and in any
}

// offer may keep a sighting's spot. If early, it favours the first times that a run comes here.
func (p *place) offer(rng *rand.Rand, s *sighting, early bool) {
	switch {
	case len(p.spots) == 0:
	case s.faults > p.spots[0].faults:
		return
	case s.faults < p.spots[0].faults:
		p.spots, p.seen = p.spots[:0], 0
	}
	if p.latest != s.attempt {
		p.latest, p.repeats = s.attempt, 0
	}
	p.repeats++
	p.mostRepeats = max(p.mostRepeats, p.repeats)
	if early && rng.IntN(p.repeats) > 0 {
		return
	}
	p.seen++
	slot := rng.IntN(p.seen) // Each has an even chance.
	if len(p.spots) < maxSpots {
		slot, p.spots = len(p.spots), append(p.spots, spot{})
	}
	if slot < maxSpots {
		p.spots[slot] = s.spot
	}
}

// try counts a try, and has the spots change by the next.
func (p *place) try() { p.tries, p.seen = p.tries+1, min(p.seen, maxSpots) }

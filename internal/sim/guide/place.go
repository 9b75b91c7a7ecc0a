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
	attempt     *Attempt
	at, victim  int32
	faults      int32 // before it
	way         sched.Ways
	rival, lull time.Duration // as in a strike
	role, cause form.Hash     // of the victim, and of the latest victim before
}

// place gathers the spots that look alike, and have the fewest faults before them.
type place struct {
	key    form.Hash
	stance stance
	weight float64
	isLate bool // only long runs come here
	spin   int  // where it starts among the effects
	tries  int

	spots []spot
	last  *spot // the last time that a run with no fault came here, if it came more than once
	seen  int   // since it was last tried

	latest               *Attempt // to come here
	repeats, mostRepeats int      // in its run, and in any
}

func newPlace(key form.Hash, s *sighting) *place {
	p := &place{key: key, stance: s.stance(), weight: 1}
	switch {
	case s.isStart: // An ensemble that is in trouble already differs for the whole of a short run.
		p.weight = 2
	case s.isAtWork:
		p.weight = 1.5
	case s.way != 0 && !s.isCall:
		p.weight = 0.3
	case s.site.Writes == 0:
		p.weight = 0.5
	}
	return p
}

// offer may keep the first of the sightings. If early, it favours the first times that a run comes here.
func (p *place) offer(rng *rand.Rand, onward []sighting, early bool) {
	s := &onward[0]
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
		p.spots[slot].rival = rivalOf(rng, onward)
	}
}

// try counts a try, and has the spots change by the next.
func (p *place) try() { p.tries, p.seen = p.tries+1, min(p.seen, maxSpots) }

// rivalOf is the time until one of the next few requests of other processes that conflict with the first sighting.
func rivalOf(rng *rand.Rand, onward []sighting) (gap time.Duration) {
	const few, lookAhead = 4, 400
	own, count := &onward[0], 0
	for i := 1; i < min(len(onward), lookAhead) && count < few && own.site.Call != 0; i++ {
		other := &onward[i]
		conflicts := other.site.Writes.Meets(own.site.Reads|own.site.Writes) || other.site.Reads.Meets(own.site.Writes)
		if !conflicts || other.way != sched.Up || other.victim == own.victim || other.now-own.now < sched.Simultaneous {
			continue
		}
		count++
		if rng.IntN(count) == 0 {
			gap = other.now - own.now
		}
	}
	return gap
}

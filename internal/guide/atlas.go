package guide

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/form"
	"github.com/zksim/zksim/internal/sched"
)

// These bound what a search keeps, to a few megabytes.
const (
	maxPlaces = 1024 // in a tier
	maxSpots  = 4    // of a place
)

// spot is a step of a past run, and a process to strike before it.
type spot struct {
	attempt     *Attempt
	at, victim  int32
	faults      int32 // before it
	way         sched.Ways
	rival, lull time.Duration
	role, cause form.Hash // of the victim, and of the victim before
}

// place gathers the spots that look alike, and have the fewest faults before them.
type place struct {
	key         form.Hash
	spots       []spot
	seen, tries int
	spin        int // where it starts among the effects
	weight      float64
	latest      *Attempt // that came here
	repeats     int      // in its run
}

// tier is a way to tell places apart. Each has a share of the runs, however many places it has.
type tier uint8

const (
	normal    tier = iota // a turn that comes with no fault
	recovery              // a call or result that only faults bring
	detour                // a turn that only faults bring
	sameAgain             // a message of a process that was lately struck, by the faults so far
	elsewhere             // any other, by the faults so far
	onwards               // any message, by the goals that have been reached
	tiers
)

var shares = [tiers]float64{normal: 6, recovery: 3, detour: 2, sameAgain: 1, elsewhere: 1, onwards: 6}

// atlas is the places that a search has seen.
type atlas struct {
	budget int
	rng    *rand.Rand
	byKey  [tiers]map[form.Hash]*place
	places [tiers][]*place
	tries  [tiers]int
	usual  map[form.Hash]bool // the messages of runs with no fault
	stirs  map[form.Hash]*stir
	goals  int // the most that a run has reached
}

// stir is how often a fault on a role has had anyone do something unusual.
type stir struct{ faults, stirred int }

func (a *atlas) init(budget int, rng *rand.Rand) {
	a.budget, a.rng, a.usual, a.stirs = budget, rng, make(map[form.Hash]bool), make(map[form.Hash]*stir)
	for t := range tiers {
		a.byKey[t] = make(map[form.Hash]*place)
	}
}

// add files the sightings of a run.
func (a *atlas) add(from *Attempt, sightings []sighting) {
	first, _ := slices.BinarySearchFunc(sightings, from.at, func(s sighting, at int) int { return int(s.at) - at })
	sightings = sightings[first:] // The parent has had the rest.
	a.noteStirs(sightings)
	for i := range sightings {
		s := &sightings[i]
		s.attempt, s.cause = from, s.blamed
		if s.goals > a.goals {
			a.goals, a.places[onwards], a.tries[onwards] = s.goals, a.places[onwards][:len(a.places[onwards])/4], 0
			clear(a.byKey[onwards])
		}
		if s.goals > 0 && s.goals == a.goals {
			a.offer(onwards, s.message, sightings[i:])
		}
		switch {
		case s.faults == 0:
			if !a.usual[s.message] && len(a.usual) < 8*maxPlaces {
				a.usual[s.message] = true
			}
			a.offer(normal, s.turn, sightings[i:])
			continue
		case int(s.faults) >= a.budget:
			continue
		case s.isCall && !a.usual[s.message]:
			a.offer(recovery, s.message, sightings[i:])
		case a.byKey[normal][s.turn] == nil && !s.isRetry:
			a.offer(detour, s.turn, sightings[i:])
		}
		switch {
		case !s.isCall && s.way != 0:
		case s.isAftermath:
			a.offer(sameAgain, s.message.And(uint64(s.history)), sightings[i:])
		default:
			a.offer(elsewhere, s.message.And(uint64(s.history)), sightings[i:])
		}
	}
}

func (a *atlas) noteStirs(sightings []sighting) {
	first := slices.IndexFunc(sightings, func(s sighting) bool { return s.faults > 0 })
	if first < 0 || sightings[first].faults > 1 {
		return
	}
	role := sightings[first].blamed
	if a.stirs[role] == nil {
		a.stirs[role] = new(stir)
	}
	a.stirs[role].faults++
	if slices.ContainsFunc(sightings[first:], func(s sighting) bool { return s.faults == 1 && s.isCall && !a.usual[s.message] }) {
		a.stirs[role].stirred++
	}
}

// interest is 1 for a role until faults on it have often changed nothing.
func (a *atlas) interest(role form.Hash) float64 {
	const least, patience = 0.15, 6
	s := a.stirs[role]
	if s == nil || s.stirred > 0 {
		return 1
	}
	return max(least, patience/float64(patience+s.faults))
}

// offer files the first of the sightings.
func (a *atlas) offer(t tier, key form.Hash, onward []sighting) {
	s, p := &onward[0], a.byKey[t][key]
	switch {
	case p == nil:
		p = a.newPlace(t, key, s)
	case s.faults > p.spots[0].faults:
		return
	case s.faults < p.spots[0].faults:
		p.spots, p.seen = p.spots[:0], 0
	}
	if p.latest != s.attempt {
		p.latest, p.repeats = s.attempt, 0
	}
	p.repeats++
	if t != normal && a.rng.IntN(p.repeats) > 0 { // What follows a fault soonest has most to do with it.
		return
	}
	p.seen++
	// Each has an even chance, until old ones have to make way.
	slot := a.rng.IntN(min(p.seen, 25*maxSpots))
	if len(p.spots) < maxSpots {
		slot, p.spots = len(p.spots), append(p.spots, spot{})
	}
	if slot < maxSpots {
		p.spots[slot] = s.spot
		p.spots[slot].rival = a.rivalOf(onward)
	}
}

func (a *atlas) newPlace(t tier, key form.Hash, s *sighting) *place {
	p := &place{key: key, spin: a.rng.IntN(1 << 16), weight: 1}
	switch {
	case s.way != 0 && !s.isCall:
		p.weight = 0.3
	case s.site.Writes == 0:
		p.weight = 0.5
	}
	a.byKey[t][key] = p
	if len(a.places[t]) < maxPlaces {
		a.places[t] = append(a.places[t], p)
		return p
	}
	evicted := a.rng.IntN(maxPlaces)
	delete(a.byKey[t], a.places[t][evicted].key)
	a.places[t][evicted] = p
	return p
}

// rivalOf is the time until one of the next few requests of other processes that conflict with the first sighting.
func (a *atlas) rivalOf(onward []sighting) (gap time.Duration) {
	const few, lookAhead = 4, 400
	own, count := &onward[0], 0
	for i := 1; i < min(len(onward), lookAhead) && count < few && own.site.Call != 0; i++ {
		other := &onward[i]
		conflicts := other.site.Writes&(own.site.Reads|own.site.Writes)|other.site.Reads&own.site.Writes != 0
		if !conflicts || other.way != sched.Up || other.victim == own.victim || other.now == own.now {
			continue
		}
		count++
		if a.rng.IntN(count) == 0 {
			gap = other.now - own.now
		}
	}
	return gap
}

// pick returns a place that has had few tries, and one of its spots.
func (a *atlas) pick() (best *place, at *spot, ok bool) {
	t, ok := a.pickTier()
	if !ok {
		return nil, nil, false
	}
	const candidates = 12
	lowest := math.Inf(1)
	for range candidates {
		p := a.places[t][a.rng.IntN(len(a.places[t]))]
		s := &p.spots[a.rng.IntN(len(p.spots))]
		weight := p.weight * a.interest(s.role)
		if s.faults > 0 {
			weight *= a.interest(s.cause)
		}
		if t == recovery && a.usual[p.key] || t == detour && a.byKey[normal][p.key] != nil {
			weight /= 16 // It has since come with no fault.
		}
		if score := (float64(p.tries) + a.rng.Float64()) / weight; score < lowest {
			best, at, lowest = p, s, score
		}
	}
	a.tries[t]++
	best.seen = min(best.seen, maxSpots) // So that it has new spots by its next turn.
	return best, at, true
}

// pickTier goes by shares, which fall as a tier's places have all been tried.
func (a *atlas) pickTier() (best tier, ok bool) {
	const round = 6 // tries of a place
	lowest := math.Inf(1)
	for t := range tiers {
		if len(a.places[t]) == 0 {
			continue
		}
		rounds := float64(a.tries[t]) / float64(round*len(a.places[t]))
		if score := a.rng.ExpFloat64() * (1 + rounds) / shares[t]; score < lowest {
			best, lowest, ok = t, score, true
		}
	}
	return best, ok
}

package guide

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/protocol/form"
)

// maxPlaces in a tier bounds what a search keeps, to a few megabytes.
const maxPlaces = 1024

// tierKind is a way to tell places apart.
type tierKind uint8

const (
	normal    tierKind = iota // a turn that comes with no fault
	recovery                  // a call or result that only faults bring
	aftermath                 // a message of a process that was lately struck, by the faults so far
	elsewhere                 // any other, by the faults so far
	damaged                   // any message, by the damage that its run shows
	onwards                   // any message of a run that has reached the most goals
	tierKinds
)

// shares of the runs go to the tiers, however many places each has.
var shares = [tierKinds]float64{normal: 6, recovery: 3, aftermath: 1.5, elsewhere: 0.5, damaged: 3, onwards: 6}

type tier struct {
	byKey  map[form.Hash]*place
	places []*place
	tries  int
}

// atlas is the places that a search has seen.
type atlas struct {
	norms
	budget      int
	serviceTime time.Duration
	rng         *rand.Rand
	tiers       [tierKinds]tier
	suspects    []form.Hash // if any, the only roles that have places
	goals       int         // the most that a run has reached
}

// add files the sightings of a run.
func (a *atlas) add(from *Attempt, sightings []sighting) {
	own, _ := slices.BinarySearchFunc(sightings, from.at, func(s sighting, at int) int { return int(s.at) - at })
	damage := a.norms.add(sightings, own, a.budget)
	for i := own; i < len(sightings); i++ { // The parent has had the rest.
		s := &sightings[i]
		s.attempt = from
		if from.extra > 0 && s.now < a.serviceTime { // A run of the usual length gets there at less cost.
			continue
		}
		if a.suspects != nil && !slices.Contains(a.suspects, s.role) {
			continue
		}
		if s.goals > a.goals {
			a.goals, a.tiers[onwards] = s.goals, tier{}
		}
		if s.goals > 0 && s.goals == a.goals {
			a.offer(onwards, s.message, s)
		}
		if s.faults == 0 {
			a.offer(normal, s.turn, s)
		} else if int(s.faults) < a.budget {
			a.addAfterFault(s, damage)
		}
	}
}

func (a *atlas) addAfterFault(s *sighting, damage form.Hash) {
	if a.isUnusual(s) {
		a.offer(recovery, s.message, s)
	}
	if s.way != 0 && !s.isCall {
		return
	}
	if damage != 0 {
		a.offer(damaged, s.message.And(uint64(damage)), s)
	}
	kind := elsewhere
	if s.isAftermath {
		kind = aftermath
	}
	a.offer(kind, s.message.And(uint64(s.history)), s)
}

func (a *atlas) offer(kind tierKind, key form.Hash, s *sighting) {
	t := &a.tiers[kind]
	p := t.byKey[key]
	isLate := s.attempt.extra > 0
	if p != nil && isLate && !p.isLate {
		return
	}
	if p == nil {
		p = &place{key: key, stance: s.stance(), isLate: isLate}
		if kind != normal {
			p.spin = a.rng.IntN(1 + a.rng.IntN(4)) // Many get only one try.
		}
		t.add(p, a.rng)
	}
	p.offer(a.rng, s, kind != normal && kind != damaged) // What follows a fault soonest has most to do with it.
}

// add evicts a place if it must.
func (t *tier) add(p *place, rng *rand.Rand) {
	if t.byKey == nil {
		t.byKey = make(map[form.Hash]*place)
	}
	t.byKey[p.key] = p
	if len(t.places) < maxPlaces {
		t.places = append(t.places, p)
		return
	}
	evicted := rng.IntN(maxPlaces)
	delete(t.byKey, t.places[evicted].key)
	t.places[evicted] = p
}

// pick returns a place that has had few tries, and one of its spots; or nil.
func (a *atlas) pick() (best *place, at *spot) {
	const candidates = 12
	kind, ok := a.pickTier()
	if !ok {
		return nil, nil
	}
	t, lowest := &a.tiers[kind], math.Inf(1)
	for range candidates {
		p := t.places[a.rng.IntN(len(t.places))]
		if score := (float64(p.tries) + a.rng.Float64()) / a.weight(kind, p); score < lowest {
			best, lowest = p, score
		}
	}
	t.tries++
	return best, &best.spots[a.rng.IntN(len(best.spots))]
}

func (a *atlas) weight(kind tierKind, p *place) float64 {
	if kind == normal {
		return 1
	}
	weight := 1 / math.Sqrt(float64(p.mostRepeats)) // What happens once matters more than chatter.
	if kind == recovery && a.usual[p.key] {
		weight /= 16 // It has since come with no fault.
	}
	return weight
}

// pickTier goes by shares. A tier's falls to half as its places are all tried, but no further:
// each has more rounds, lengths and sequels to try.
func (a *atlas) pickTier() (best tierKind, ok bool) {
	const round = 6 // tries of a place
	lowest := math.Inf(1)
	for kind, t := range &a.tiers {
		if len(t.places) == 0 {
			continue
		}
		rounds := float64(t.tries) / float64(round*len(t.places))
		if score := a.rng.ExpFloat64() * (1 + min(rounds, 1)) / shares[kind]; score < lowest {
			best, lowest, ok = tierKind(kind), score, true
		}
	}
	return best, ok
}

// anySpot is one of a run with no fault. So a process is drawn by how many different things it does.
func (a *atlas) anySpot() spot {
	places := a.tiers[normal].places
	if len(places) == 0 {
		return spot{}
	}
	return places[a.rng.IntN(len(places))].spots[0]
}

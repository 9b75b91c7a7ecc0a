package guide

import (
	"slices"

	"github.com/zksim/zksim/internal/protocol/form"
)

// maxUsual bounds the norms of a program whose messages have no form.
const maxUsual = 8192

// norms is what a program does with no fault, and so what tells a fault that has mattered.
type norms struct {
	usual     map[form.Hash]bool // the messages of runs with no fault
	constants []form.Hash        // the replies to writes that every such run has
	stirs     map[form.Hash]stir // by role
	anyStir   bool
	messages  map[form.Hash]bool // of one run
}

// stir is how often a role was struck first, and whether anyone then did something unusual.
type stir struct {
	faults  int
	stirred bool
}

func newNorms() norms {
	return norms{usual: make(map[form.Hash]bool), stirs: make(map[form.Hash]stir), messages: make(map[form.Hash]bool)}
}

// add takes in a run whose own part starts at the given sighting. It identifies the run's damage: the calls and
// results that are unusual, and the writes that never succeed. That is zero if the run has no fault to spare.
func (n *norms) add(sightings []sighting, own, budget int) (damage form.Hash) {
	if len(sightings) == 0 {
		return 0
	}
	switch faults := int(sightings[len(sightings)-1].faults); {
	case faults == 0:
		n.noteConstants(sightings)
	case faults < budget:
		damage = n.damageOf(sightings)
	}
	for i := own; i < len(sightings); i++ {
		if sightings[i].faults > 0 {
			n.noteStir(sightings[i:])
			break
		}
		if len(n.usual) < maxUsual {
			n.usual[sightings[i].message] = true
		}
	}
	return damage
}

func (n *norms) isUnusual(s *sighting) bool { return s.isCall && !n.usual[s.message] }

func (n *norms) noteConstants(sightings []sighting) {
	clear(n.messages)
	for i := range sightings {
		s := &sightings[i]
		if len(n.usual) == 0 && s.stance() == awaitingWrite && !n.messages[s.message] {
			n.constants = append(n.constants, s.message)
		}
		n.messages[s.message] = true
	}
	n.constants = slices.DeleteFunc(n.constants, func(write form.Hash) bool { return !n.messages[write] })
}

func (n *norms) damageOf(sightings []sighting) (damage form.Hash) {
	clear(n.messages)
	for i := range sightings {
		if s := &sightings[i]; s.isCall && !n.messages[s.message] {
			n.messages[s.message] = true
			if n.isUnusual(s) {
				damage += s.message
			}
		}
	}
	for _, write := range n.constants {
		if !n.messages[write] {
			damage += write
		}
	}
	return damage
}

// noteStir looks at what follows a run's first fault.
func (n *norms) noteStir(after []sighting) {
	if after[0].faults > 1 {
		return
	}
	role := after[0].cause
	s := n.stirs[role]
	for i := 0; i < len(after) && after[i].faults == 1 && !s.stirred; i++ {
		s.stirred = n.isUnusual(&after[i])
	}
	s.faults++
	n.stirs[role], n.anyStir = s, n.anyStir || s.stirred
}

// interest is 1 for a role until faults on it have often changed nothing.
func (n *norms) interest(role form.Hash) float64 {
	const least, patience = 0.15, 6
	s := n.stirs[role]
	if s.stirred {
		return 1
	}
	return max(least, patience/float64(patience+s.faults))
}

// isBystander is true of a role whose faults have changed nothing, where another's have.
func (n *norms) isBystander(role form.Hash) bool { return n.anyStir && n.interest(role) < 1 }

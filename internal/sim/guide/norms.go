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
	messages  map[form.Hash]bool // of one run
}

func newNorms() norms {
	return norms{usual: make(map[form.Hash]bool), messages: make(map[form.Hash]bool)}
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
	for i := own; i < len(sightings) && sightings[i].faults == 0 && len(n.usual) < maxUsual; i++ {
		n.usual[sightings[i].message] = true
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

package shrink

import (
	"slices"

	"github.com/zksim/zksim/internal/sim/sched"
)

// faultsOf lists the steps of s that are faults.
func faultsOf(s script) (steps []int) {
	for i, c := range s {
		if isFault(c) {
			steps = append(steps, i)
		}
	}
	return steps
}

// dropFaultPairs is for faults that undo one another, or that only lead back to where the run was before.
func (sh *shrinker) dropFaultPairs() {
	s, faults := sh.script, faultsOf(sh.script)
	for i, first := range faults {
		for _, second := range faults[i+1:] {
			neither := without(without(s, second, second+1), first, first+1)
			if sh.try(without(s, first, second)) || sh.try(without(s, first+1, second+1)) || sh.try(neither) || sh.tryOnTime(neither) {
				return
			}
		}
	}
}

// dropDetours is for faults that only bring a later one into the right round, such as a loop's last.
// It lets the run go on without them, and strikes the later ones in each round that then comes.
func (sh *shrinker) dropDetours() {
	s, faults := sh.script, faultsOf(sh.script)
	for i, first := range faults[:max(len(faults)-1, 0)] {
		if sh.mustStop() {
			return
		}
		unharmed := slices.Clone(sh.runWith(sh.job, &follower{script: s[:first], limit: sh.limit()}).Choices)
		for _, kept := range slices.Backward(faults[i+1:]) {
			if mark, ok := leadUp(s, kept); ok && sh.graft(unharmed, s[mark:]) {
				return
			}
		}
	}
}

// graft tries an ending after each step of a run that is like the ending's first.
func (sh *shrinker) graft(run, ending script) bool {
	const tries = 8
	var alike []int
	for i, c := range slices.Backward(run) {
		if isFault(c) {
			break
		}
		if isAlike(c, ending[0]) {
			alike = append(alike, i)
		}
	}
	if len(alike) > tries { // The first rounds and the last are the ones that differ.
		alike = slices.Delete(alike, tries/2, len(alike)-tries/2)
	}
	ownSteps := slices.DeleteFunc(slices.Clone(ending), func(c sched.Choice) bool {
		return !isFault(c) && c.Kind != sched.StepTime && c.Actor() != ending[0].Actor()
	})
	return slices.ContainsFunc(alike, func(at int) bool {
		return sh.try(slices.Concat(run[:at], ending)) || sh.try(slices.Concat(run[:at], ownSteps))
	})
}

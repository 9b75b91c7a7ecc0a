package shrink

import (
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/form"
	"github.com/zksim/zksim/internal/sched"
)

// retirer leaves out processes. That changes the program, and the smaller one could fail in the same
// words for another reason: nobody leads if the standby is not there. So the run must go on
// needing its faults, and a failure that may be an omission keeps all who could have acted.
type retirer struct{ *shrinker }

// processes leaves out those that have no part: all of one role, or else each in turn.
func (sh retirer) processes() {
	roles := make(map[string][]int32)
	for who, name := range sh.best.Names {
		roles[form.Of(name)] = append(roles[form.Of(name)], int32(who))
	}
	for _, role := range slices.Sorted(maps.Keys(roles)) {
		group := slices.DeleteFunc(roles[role], func(who int32) bool { return wakesOf(sh.best, who) == 0 })
		if spared := slices.DeleteFunc(slices.Clone(group), sh.isStruck); len(spared) < 2 || !sh.retire(spared, 0) {
			for _, who := range slices.Backward(spared) {
				sh.retire([]int32{who}, 0)
			}
		}
	}
}

// rounds leaves out what each process does once it has played its part.
func (sh retirer) rounds() {
	const fewest = 3 // rounds that are worth a line in the report
	for who := range int32(len(sh.best.Names)) {
		for wakes := 1; wakes+fewest <= wakesOf(sh.best, who) && !sh.retire([]int32{who}, wakes); {
			wakes += 1 + wakes/4
		}
	}
}

func wakesOf(o *sched.Outcome, who int32) (wakes int) {
	for _, c := range o.Choices {
		if c.Kind == sched.StepResume && c.Who == who {
			wakes++
		}
	}
	return wakes
}

func (sh retirer) isStruck(who int32) bool {
	return slices.ContainsFunc(sh.script, func(c sched.Choice) bool { return isFault(c) && c.Actor() == who })
}

func (sh retirer) retire(group []int32, wakes int) bool {
	if sh.exhausted() || sh.mayBeOmission() && sh.listensToOthers(group) {
		return false
	}
	j := sh.job
	j.Retirements = slices.Clone(j.Retirements)
	for _, who := range group {
		j.Retirements = append(j.Retirements, sched.Retirement{Who: who, Wakes: wakes})
	}
	for _, c := range sh.script { // They may be what has kept the run open to faults.
		if isFault(c) {
			j.Setting.ServiceTime = max(j.Setting.ServiceTime, c.At.Truncate(time.Second)+time.Second)
		}
	}
	o := sh.runOnTime(j, sh.script)
	// A process that sleeps for good may outlast what it never did before.
	isPutOff := wakes > 0 && o.Elapsed > sh.best.Elapsed
	if !sh.isGain(o) || isPutOff || o.Faults != sh.best.Faults {
		return false
	}
	o = o.Clone()
	if !sh.needsItsFaults(o) {
		return false
	}
	sh.keep(o)
	return true
}

// mayBeOmission is true of a failure that is judged by what has not happened in the end.
func (sh retirer) mayBeOmission() bool {
	blame, ok := errors.AsType[*sched.Blame](sh.best.Err)
	return errors.Is(sh.best.Err, sched.ErrStuck) && !sh.livelock || ok && blame.Role != sched.ProcessRole && blame.Role != sched.InvariantRole
}

// listensToOthers reports whether the group reads what another process writes.
func (sh retirer) listensToOthers(group []int32) bool {
	reads, writes := make(map[form.Set]bool), make(map[form.Set]bool)
	for _, c := range sh.best.Choices {
		if slices.Contains(group, c.Who) {
			reads[c.Site.Reads] = true
		} else {
			writes[c.Site.Writes] = true
		}
	}
	for read := range reads {
		for written := range writes {
			if read.Meets(written) {
				return true
			}
		}
	}
	return false
}

// needsItsFaults reports whether o's retirements have made its failure no easier to bring about:
// if it comes with a fault less, or with no departure at all, then it does so without them too.
func (sh retirer) needsItsFaults(o *sched.Outcome) bool {
	weaker := []script{nil}
	for i, c := range o.Choices {
		if isFault(c) {
			weaker = append(weaker, without(o.Choices, i, i+1))
		}
	}
	whole, reduced := sh.job, sh.job
	whole.Retirements, reduced.Retirements, reduced.Setting.ServiceTime = nil, o.Retirements, o.ServiceTime
	for _, s := range weaker {
		if sh.failsAlike(sh.runOnTime(reduced, s)) && (!sh.failsAlike(sh.runWhole(whole, s)) || s == nil && sh.failsWithNobody()) {
			return false
		}
	}
	return true
}

// runWhole has no limit, as the best run may be far shorter.
func (sh retirer) runWhole(j sched.Job, s script) *sched.Outcome {
	return sh.run(j, &timedFollower{follower{script: s, limit: math.MaxInt}})
}

// failsWithNobody is true of a check that any process may be missed by.
func (sh retirer) failsWithNobody() bool {
	j := sh.job
	j.Retirements = nil
	for who := range int32(len(sh.best.Names)) {
		j.Retirements = append(j.Retirements, sched.Retirement{Who: who})
	}
	return sh.failsAlike(sh.runOnTime(j, nil))
}

package shrink

import (
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/machine"
	"github.com/zksim/zksim/internal/sim/sched"
)

// retirer leaves out processes. That changes the program, and the smaller one could fail in the same
// words for another reason: nobody leads if the standby is not there. So it keeps all who could have
// had a say, and the run must still need its faults, and still fail with nobody left out.
type retirer struct {
	*shrinker
	plain, found script // with nobody left out: the plainest run, and the one that the search found
	plainPasses  bool
	// takesDeadlock is set while services are left out of a livelock. Their rounds may be all that kept it from being a deadlock.
	takesDeadlock bool
}

func newRetirer(sh *shrinker, found *sched.Outcome) retirer {
	plain := sh.runWith(sh.job, &follower{limit: 4*len(found.Choices) + 1000})
	return retirer{shrinker: sh, plain: slices.Clone(plain.Choices), found: found.Choices, plainPasses: plain.Err == nil}
}

func (r retirer) failsAlike(o *sched.Outcome) bool {
	return r.shrinker.failsAlike(o) || r.takesDeadlock && judge.IsDeadlock(o.Err)
}

// standsFor reports whether a run with processes left out fails as the whole program does.
func standsFor(reduced, whole *sched.Outcome) bool {
	return Signature(whole.Err, whole.Names) == Signature(reduced.Err, reduced.Names) ||
		judge.IsDeadlock(reduced.Err) && errors.Is(whole.Err, judge.ErrLivelock)
}

// processes leaves out those that have no part: all of one role, or else each in turn.
func (r retirer) processes() {
	roles := make(map[string][]int32)
	for who, name := range r.best.Names {
		roles[form.Of(name)] = append(roles[form.Of(name)], int32(who))
	}
	for _, role := range slices.Sorted(maps.Keys(roles)) {
		group := slices.DeleteFunc(roles[role], func(who int32) bool { return wakesOf(r.best, who) == 0 || r.isStruck(who) })
		if len(group) < 2 || !r.retire(group, 0) {
			for _, who := range slices.Backward(group) {
				r.retire([]int32{who}, 0)
			}
		}
	}
}

// rounds leaves out what each process does once it has played its part.
func (r retirer) rounds() {
	const fewest = 3 // rounds that are worth a line in the report
	for who := range int32(len(r.best.Names)) {
		for wakes := 1; wakes+fewest <= wakesOf(r.best, who) && !r.retire([]int32{who}, wakes); {
			wakes += 1 + wakes/8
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

func (r retirer) isStruck(who int32) bool {
	return slices.ContainsFunc(r.script, func(c sched.Choice) bool { return isFault(c) && c.Actor() == who })
}

func (r retirer) retire(group []int32, wakes int) bool {
	if r.mustStop() || hasSay(group, wakes, r.plain, r.found, r.best.Choices) {
		return false
	}
	isAwaited := func(who int32) bool { return !slices.Contains(r.best.Services, who) }
	// Only a run that passes shows who ends a wait. Without one, it may be a service that never gets that far.
	r.takesDeadlock = r.livelock && r.plainPasses && wakes == 0 && !slices.ContainsFunc(group, isAwaited)
	j := r.job
	j.Retirements = slices.Clone(j.Retirements)
	for _, who := range group {
		j.Retirements = append(j.Retirements, machine.Retirement{Who: who, Wakes: wakes})
	}
	for _, c := range r.script { // They may be what has kept the run open to faults.
		if isFault(c) {
			j.Setting.ServiceTime = max(j.Setting.ServiceTime, c.At.Truncate(time.Second)+time.Second)
		}
	}
	o := r.runOnTime(j, r.script)
	if !r.failsAlike(o) && wakes == 0 {
		isTheirs := func(c sched.Choice) bool { return c.Kind != sched.StepTime && slices.Contains(group, c.Actor()) }
		o = r.runUntimed(j, slices.DeleteFunc(slices.Clone(r.script), isTheirs))
	}
	// A process that sleeps for good may outlast what it never did before.
	isPutOff := wakes > 0 && o.Elapsed > r.best.Elapsed
	sharesALock := len(o.Contentions) < len(r.best.Contentions)
	if !r.failsAlike(o) || !r.isPlainer(o) || isPutOff || sharesALock || o.Faults != r.best.Faults {
		return false
	}
	o = o.Clone()
	if !r.isFaithful(o) {
		return false
	}
	r.keep(o)
	return true
}

// isFaithful reports whether o's retirements have made its failure no easier to bring about. If it
// comes as it is, with a fault less, or with no departure at all, then it does so without them too.
func (r retirer) isFaithful(o *sched.Outcome) bool {
	reduced := r.job
	reduced.Retirements, reduced.Setting.ServiceTime = o.Retirements, o.ServiceTime
	failsWhole := func(s script) bool { return standsFor(o, r.run(withEveryone(reduced, s))) }
	if !failsWhole(o.Choices) {
		return false
	}
	for i, c := range o.Choices {
		if !isFault(c) {
			continue
		}
		if weaker := without(o.Choices, i, i+1); r.failsAlike(r.runOnTime(reduced, weaker)) && !failsWhole(weaker) {
			return false
		}
	}
	return !r.failsAlike(r.runOnTime(reduced, nil)) || failsWhole(nil) && !r.failsWithNobody()
}

// failsWithNobody is true of a check that any process may be missed by.
func (r retirer) failsWithNobody() bool {
	j := r.job
	j.Retirements = nil
	for who := range int32(len(r.best.Names)) {
		j.Retirements = append(j.Retirements, machine.Retirement{Who: who})
	}
	return r.failsAlike(r.runOnTime(j, nil))
}

// withEveryone is the job of s with nobody left out.
func withEveryone(j sched.Job, s script) sched.Job {
	j.Retirements, j.NewObserver, j.Chooser = nil, nil, &timedFollower{follower{script: s, limit: math.MaxInt}}
	return j
}

// FailsWithEveryone reports whether o, a run of job, fails alike with nobody left out.
func FailsWithEveryone(rn *sched.Runner, job sched.Job, o *sched.Outcome) bool {
	if len(o.Retirements) == 0 {
		return true
	}
	whole := rn.Run(withEveryone(job, o.Choices))
	return standsFor(o, &whole)
}

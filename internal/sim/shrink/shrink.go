// Package shrink looks for a plainer run that fails in the same way as a given one.
package shrink

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/sim/guide"
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/rules"
	"github.com/zksim/zksim/internal/sim/sched"
	"github.com/zksim/zksim/internal/sim/trace"
)

// Options are what the search allows, by the number of members.
type Options struct {
	Overlaid         bool
	MaySwitch        bool
	MayLeaveEnsemble bool
	Kinds            func(members int) []sched.Fault
	NewGuide         func(members, mostFaults int) *guide.Guide
	IsKnown          func(*sched.Outcome) bool
	// Cutoff says why shrinking must end now, if it must.
	Cutoff func() Cutoff
	// NewObserver is for the last run of a livelock, which takes too long to be made once more for its trace.
	NewObserver func() sched.Observer
}

// script is the choices of a run, or some of them.
type script = []sched.Choice

type shrinker struct {
	Options
	runner    *sched.Runner
	job       sched.Job // best's
	best      *sched.Outcome
	script    script // best's, less a long tail that is plain
	signature string // best's
	livelock  bool   // best is one
	spent     int
	hasHung   bool
	cutoff    Cutoff
}

// Shrink returns found, or a run of the same job that is plainer.
func Shrink(rn *sched.Runner, job sched.Job, found *sched.Outcome, options Options) (*sched.Outcome, Cutoff) {
	sh := &shrinker{Options: options, runner: rn, job: job}
	sh.job.Setting.StuckAfter = Patience(job.Setting, found)
	sh.job.Setting.IsImpatient = job.Setting.Rules.Shown == ""
	if sh.mustStop() {
		return found, sh.cutoff
	}
	sh.keep(found)
	sh.dropKindsOfQuirk()
	if sh.MayLeaveEnsemble && found.Members > 1 {
		sh.findOnOneServer()
	}
	sh.repeat(sh.dropKindsOfQuirk, sh.truncate, sh.dropFaults, sh.dropFaultPairs, sh.switchInstead, sh.tryOneServer, sh.simplifyFaults)
	sh.repeat(sh.dropDetours, sh.dropFaults)
	sh.findFewerFaults()
	retire := newRetirer(sh, found)
	retire.processes()
	checked := sh.best
	sh.polish()
	polished := sh.best
	sh.findEarlier()
	if sh.best != polished {
		sh.polish()
	}
	if len(sh.job.Retirements) > 0 && !retire.isFaithful(sh.best) {
		sh.keep(checked)
	}
	retire.processes()
	retire.rounds()
	sh.spent = min(sh.spent, stepBudget*3/4) // However it has gone, the quirks get their turn.
	sh.repeat(sh.dropQuirks)
	if sh.best != found && errors.Is(found.Err, rules.ErrBroken) {
		return cmp.Or(sh.confirmBreach(), found), sh.cutoff
	}
	if sh.best == found || !errors.Is(found.Err, judge.ErrLivelock) {
		return sh.best, sh.cutoff
	}
	return cmp.Or(sh.confirmLivelock(job.Setting.StepLimit), found), sh.cutoff
}

// confirmLivelock returns best as it goes under the real step limit, or nil if it only ran for long.
func (sh *shrinker) confirmLivelock(stepLimit int) *sched.Outcome {
	sh.job.Setting.StepLimit, sh.job.NewObserver = stepLimit, sh.NewObserver
	full := sh.runWith(sh.job, &follower{script: sh.script, limit: math.MaxInt}).Clone()
	if !sh.failsAlike(full) || !sh.livelock && !FailsWithEveryone(sh.runner, sh.job, full) {
		return nil
	}
	return full
}

// confirmBreach returns best as it goes with the whole vigil, or nil if the code was only slow.
func (sh *shrinker) confirmBreach() *sched.Outcome {
	sh.job.Setting.IsImpatient = false
	full := sh.runWith(sh.job, &follower{script: sh.best.Choices, limit: math.MaxInt}).Clone()
	if !sh.failsAlike(full) {
		return nil
	}
	return full
}

func (sh *shrinker) polish() {
	sh.repeat(sh.dropKindsOfQuirk, sh.truncate, sh.dropFaults, sh.tryOneServer, sh.disconnectInstead, sh.strikeEarlier, sh.dropActors, sh.dropChunks, sh.simplifyFaults, sh.regroup)
}

// Patience is how long to wait before calling a variant of a run stuck. A day
// of a stock client's pings is too slow to sit through each time.
func Patience(setting sched.Setting, found *sched.Outcome) time.Duration {
	return min(setting.StuckAfter, 2*found.Longest+5*time.Minute)
}

// repeat makes the passes until they gain nothing.
func (sh *shrinker) repeat(passes ...func()) {
	for before := (*sched.Outcome)(nil); before != sh.best && !sh.mustStop(); {
		before = sh.best
		for _, pass := range passes {
			pass()
		}
	}
}

func (sh *shrinker) keep(o *sched.Outcome) {
	const plainTail, forcedTail = 200, 20 // steps that are the plainest; that are the only ones possible
	choices, lastFault, lastDeparture, lastFork := shown(o), 0, 0, 0
	for i, c := range choices {
		if c.Kind == sched.StepFault {
			lastFault = i
		}
		if c.Pick != 0 {
			lastDeparture = i
		}
		if c.Pick != 0 || c.HadRivals {
			lastFork = i
		}
	}
	sh.best, sh.script = o, choices[:min(len(choices), lastDeparture+plainTail, lastFork+forcedTail)]
	sh.signature, sh.livelock = Signature(o.Err, o.Names), errors.Is(o.Err, judge.ErrLivelock)
	sh.job.Plan, sh.job.Setting.ExtraTime = o.Plan, o.ExtraTime
	sh.job.Setting.Members, sh.job.Setting.Layout, sh.job.Setting.ServiceTime = o.Members, o.Layout, o.ServiceTime
	if !sh.livelock {
		return
	}
	// To reach the real limit each time would take too long. Shrink does so once, at the end.
	enough := 2*len(choices) + 1000
	if len(choices) == len(o.Choices) {
		enough = 4*lastFault + 4000
	}
	sh.job.Setting.StepLimit = min(sh.job.Setting.StepLimit, enough)
}

// shown are the choices that a report has: of a livelock's cycle, only one round.
func shown(o *sched.Outcome) script {
	if !errors.Is(o.Err, judge.ErrLivelock) {
		return o.Choices
	}
	start, period := trace.Cycle(o.Choices, func(a, b sched.Choice) bool { return a.Step == b.Step && a.Shape == b.Shape })
	return o.Choices[:start+period]
}

// cost orders runs by members, faults, stalls, quirks, steps, how late the faults come, changes of actor, odd details, and length of token.
func cost(o *sched.Outcome) []int {
	choices := shown(o)
	var lateness, switches, oddities, departures int
	for i, c := range choices {
		if isFault(c) {
			lateness += int(c.At / time.Second)
		}
		if i > 0 && c.Actor() != choices[i-1].Actor() {
			switches++
		}
		if c.Span%(500*time.Millisecond) != 0 {
			oddities++
		}
		if (c.Fault == sched.Partition || c.Fault.HitsMembers()) && c.Ways != sched.Up|sched.Down {
			oddities++
		}
		if isFault(c) && c.Slot != 0 {
			oddities++
		}
		if isFault(c) {
			oddities += int(c.Span / time.Minute)
		}
		if c.Pick != 0 {
			departures++
		}
	}
	return []int{o.Members, o.Faults.Total(), o.Faults[sched.Stall], quirkCost(o.Quirks), len(choices), lateness, switches, oddities, departures, int(o.ExtraTime)}
}

// run makes a run, whose choices are valid until the next.
func (sh *shrinker) run(j sched.Job) *sched.Outcome {
	o := sh.runner.Run(j)
	sh.spent += o.Work(sh.Overlaid) - o.ProgramWork*7/8 // Or a report on programs would get only a few dozen runs.
	sh.hasHung = sh.hasHung || errors.Is(o.Err, judge.ErrHang)
	return &o
}

func (sh *shrinker) runWith(j sched.Job, c sched.Chooser) *sched.Outcome {
	j.Chooser = c
	return sh.run(j)
}

// limit is how many choices a variant may make before it is given up.
func (sh *shrinker) limit() int {
	if sh.livelock {
		return math.MaxInt
	}
	return 2*len(sh.best.Choices) + 20
}

func (sh *shrinker) failsAlike(o *sched.Outcome) bool {
	return o.Err != nil && Signature(o.Err, o.Names) == sh.signature && !sh.IsKnown(o)
}

func (sh *shrinker) isPlainer(o *sched.Outcome) bool {
	return slices.Compare(cost(o), cost(sh.best)) < 0
}

func (sh *shrinker) consider(o *sched.Outcome) bool {
	if !sh.failsAlike(o) || !sh.isPlainer(o) {
		return false
	}
	sh.keep(o.Clone())
	return true
}

// try keeps the run that s leads to, if that is a gain.
func (sh *shrinker) try(s script) bool {
	return !sh.mustStop() && sh.consider(sh.runWith(sh.job, &follower{script: s, limit: sh.limit()}))
}

// tryOnTime is try for a script whose steps are to keep their times.
func (sh *shrinker) tryOnTime(s script) bool {
	return !sh.mustStop() && sh.consider(sh.runOnTime(sh.job, s))
}

func (sh *shrinker) runOnTime(j sched.Job, s script) *sched.Outcome {
	return sh.runWith(j, &timedFollower{follower{script: s, limit: sh.limit()}})
}

func (sh *shrinker) runUntimed(j sched.Job, s script) *sched.Outcome {
	return sh.runWith(j, &untimedFollower{follower{script: s, limit: sh.limit()}})
}

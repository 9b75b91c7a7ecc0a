package shrink

import (
	"slices"

	"github.com/zksim/zksim/internal/sim/machine"
	"github.com/zksim/zksim/internal/sim/sched"
)

// quirkCost counts a kind that comes by odds as many, however many the run has. Other edits change that number at random.
func quirkCost(q machine.Quirks) int {
	const many = 1 << 20
	cost := len(q.Only)
	for _, odds := range q.Odds {
		if odds > 0 {
			cost += many
		}
	}
	return cost
}

func (sh *shrinker) tryWith(change func(*sched.Job)) bool {
	j := sh.job
	change(&j)
	return !sh.mustStop() && sh.consider(sh.runWith(j, &follower{script: sh.script, limit: sh.limit()}))
}

func (sh *shrinker) tryQuirks(q machine.Quirks) bool {
	return sh.tryWith(func(j *sched.Job) { j.Quirks = q })
}

// dropKindsOfQuirk leaves out all, or else each kind in turn. It also tries a run of the usual length.
func (sh *shrinker) dropKindsOfQuirk() {
	if sh.job.Setting.ExtraTime > 0 {
		sh.tryWith(func(j *sched.Job) { j.Setting.ExtraTime = 0 })
	}
	if quirkCost(sh.job.Quirks) == 0 || sh.tryQuirks(machine.Quirks{}) {
		return
	}
	for kind, odds := range sh.job.Quirks.Odds {
		if fewer := sh.job.Quirks; odds > 0 {
			fewer.Odds[kind] = 0
			sh.tryQuirks(fewer)
		}
	}
}

// dropQuirks lists those that the run has had, and leaves out each that it can. Once
// they are listed, a change of the steps before one loses it, so this comes late.
func (sh *shrinker) dropQuirks() {
	if quirkCost(sh.job.Quirks) == 0 {
		return
	}
	sh.tryQuirks(machine.Quirks{Only: sh.best.QuirksTaken})
	for size := (len(sh.job.Quirks.Only) + 1) / 2; size > 0; size /= 2 {
		for from := 0; from < len(sh.job.Quirks.Only) && !sh.mustStop(); {
			only := sh.job.Quirks.Only
			if !sh.tryQuirks(machine.Quirks{Only: slices.Concat(only[:from], only[min(from+size, len(only)):])}) {
				from += size
			}
		}
	}
}

// switchInstead drops each fault that has only brought a lucky order of goroutines. Without it
// the steps have other seeds, so the same switches would not come.
func (sh *shrinker) switchInstead() {
	if !sh.Overlaid || !sh.MaySwitch || sh.job.Quirks.Odds[machine.Switch] == 0 && sh.best.Faults[sched.Stall] == 0 {
		return
	}
	for i := range slices.Backward(sh.script) {
		if sh.has(i) && isFault(sh.script[i]) {
			sh.tryOtherSwitches(without(sh.script, i, i+1))
		}
	}
}

func (sh *shrinker) tryOtherSwitches(s script) {
	const tries, kindsOfOdds = 24, 3
	for try := 0; try < tries && !sh.mustStop(); try++ {
		j := sh.job
		j.Seed, j.Quirks.Odds[machine.Switch] = uint64(try), uint8(1+try%kindsOfOdds)
		if sh.consider(sh.runWith(j, &follower{script: s, limit: sh.limit()})) {
			return
		}
	}
}

package shrink

import (
	"math"
	"slices"

	"github.com/zksim/zksim/internal/sim/guide"
)

// findOnOneServer looks for the same failure by other faults, since those on members cannot be kept.
func (sh *shrinker) findOnOneServer() {
	sh.searchAgain(sh.NewGuide(1, math.MaxInt), func() bool { return sh.best.Members > 1 })
}

// findFewerFaults looks for a shorter way to the same failure. A run with many faults often takes a long one, and needs them all for that.
func (sh *shrinker) findFewerFaults() {
	const deepest = 3
	spent := sh.spent
	for budget := 1; budget < sh.best.Faults.Total() && budget <= deepest; budget++ {
		g := sh.NewGuide(sh.best.Members, budget)
		for _, c := range sh.script {
			if isFault(c) && !c.Fault.HitsMembers() {
				g.Suspect(sh.best.Names[c.Who])
			}
		}
		sh.searchAgain(g, func() bool { return sh.best.Faults.Total() > budget })
		sh.spent = spent // The passes that follow are not to pay for it.
	}
}

// findEarlier looks for the same failure by faults that come sooner. To move a fault from a loop's late round takes rounds that are alike.
func (sh *shrinker) findEarlier() {
	const longPrelude = 40 // steps before the first fault
	isLate := func() bool { return slices.IndexFunc(sh.script, isFault) > longPrelude }
	sh.searchAgain(sh.NewGuide(sh.best.Members, sh.best.Faults.Total()), isLate)
}

// searchAgain makes a short random search, for as long as that is of use.
func (sh *shrinker) searchAgain(g *guide.Guide, isOfUse func() bool) {
	const runs = 300
	chooser, allowance := guide.NewChooser(), sh.spent+stepBudget/4
	for i := 0; i < runs && isOfUse() && sh.spent < allowance && !sh.mustStop(); i++ {
		attempt := g.Plan()
		chooser.Follow(attempt)
		sh.consider(sh.runWith(attempt.Job(sh.job), chooser))
		guide.Learn(chooser)
	}
}

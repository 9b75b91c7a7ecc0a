package shrink

import (
	"math"
	"slices"

	"github.com/zksim/zksim/internal/guide"
)

// findOnOneServer looks for the same failure by other faults, since those on members cannot be kept.
func (sh *shrinker) findOnOneServer() {
	sh.searchAgain(sh.NewGuide(1, math.MaxInt), func() bool { return sh.best.Members > 1 })
}

// findEarlier looks for the same failure by faults that come sooner. The search favours a loop's last
// round, and to move a fault from there takes rounds that are alike.
func (sh *shrinker) findEarlier() {
	const longPrelude = 40 // steps before the first fault
	isLate := func() bool { return slices.IndexFunc(sh.script, isFault) > longPrelude }
	sh.searchAgain(sh.NewGuide(sh.best.Members, sh.best.Faults.Total()), isLate)
}

// searchAgain makes a short random search, for as long as that is of use.
func (sh *shrinker) searchAgain(g *guide.Guide, isOfUse func() bool) {
	const runs = 300
	chooser, allowance := guide.NewChooser(), sh.spent+stepBudget/4
	for i := 0; i < runs && isOfUse() && sh.spent < allowance && !sh.exhausted(); i++ {
		attempt := g.Plan()
		chooser.Follow(attempt)
		sh.consider(sh.runWith(attempt.Job(sh.job), chooser))
		guide.Learn(chooser)
	}
}

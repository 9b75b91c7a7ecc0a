package shrink

// stepBudget is what shrinking may spend. It is a count, so a busy machine gives the same report as an idle one.
const stepBudget = 400_000

// Cutoff says why shrinking stopped with variants left to try. It is empty if it did not.
type Cutoff string

// The cutoffs.
const (
	AtLimit    Cutoff = "shrinking reached its limit"
	AtDeadline Cutoff = "go test's -timeout ended shrinking"
	AtSignal   Cutoff = "shrinking was interrupted"
)

// mustStop is asked ahead of each variant, and notes why that is not tried.
func (sh *shrinker) mustStop() bool {
	switch cutoff := sh.Cutoff(); {
	case cutoff != "":
		sh.cutoff = cutoff
	case sh.spent > stepBudget:
		sh.cutoff = AtLimit
	default:
		return sh.hasHung
	}
	return true
}

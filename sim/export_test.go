package sim

import (
	"testing"
	"time"

	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/sched"
	"github.com/zksim/zksim/internal/sim/search"
)

// Unreduced makes Exhaustive try every order, even those that make no difference.
func Unreduced() Option { return func(c *config) { c.Unreduced = true } }

// Unshrunk reports a failure as it was found.
func Unshrunk() Option { return func(c *config) { c.Unshrunk = true } }

// Impatient shortens the real time for which a step may hang.
func Impatient(t *testing.T) {
	blocked, busy := goruntime.BlockedLimit, goruntime.BusyLimit
	goruntime.BlockedLimit, goruntime.BusyLimit = 200*time.Millisecond, 300*time.Millisecond
	t.Cleanup(func() { goruntime.BlockedLimit, goruntime.BusyLimit = blocked, busy })
}

// ReplayEach is search.VerifyReplays.
func ReplayEach(t *testing.T, scenario Scenario, opts ...Option) error {
	cfg, err := newConfig(opts)
	if err != nil {
		return err
	}
	return search.VerifyReplays(t, func(w *sched.World) { scenario((*World)(w)) }, cfg)
}

// ReportOfCheck is Check, but returns its report in place of failing t.
func ReportOfCheck(t *testing.T, s Scenario, opts ...Option) string { return check(t, s, opts, "") }

// ForgetChecks makes the next Check the first of t, as in a new run of the test.
func ForgetChecks(t *testing.T) { checksSoFar.Delete(t) }

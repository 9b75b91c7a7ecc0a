package search

import (
	"testing"
	"time"

	"github.com/zksim/zksim/internal/sim/judge"
)

// programStart is about when go test's timeout began to run.
var programStart = time.Now()

// deadline ends a search ahead of go test's timeout, which would dump every goroutine and give no seed.
// With no timeout it is the zero value, which never passes.
type deadline struct {
	at      time.Time
	reserve time.Duration // for the report, and for the package's other tests

	lastLook   time.Time
	slowestRun time.Duration // as the longest time between two looks
}

func deadlineOf(t *testing.T) deadline {
	at, ok := timeoutOf(t)
	if !ok {
		return deadline{}
	}
	const least, most = 2 * time.Second, 30 * time.Second
	// It goes by the whole timeout. A share of what is left would let each further search creep closer.
	timeout := at.Sub(programStart)
	return deadline{at: at, reserve: min(max(timeout/10, least), most, timeout/2), lastLook: time.Now()}
}

// timeoutOf is t.Deadline, which panics in a bubble, and for a T that no test has made.
func timeoutOf(t *testing.T) (at time.Time, ok bool) {
	defer func() { _ = recover() }()
	return t.Deadline()
}

// endsSearch is asked ahead of each run.
func (d *deadline) endsSearch() bool { return d.isWithin(d.reserve) }

// endsReplays is for shrinking, and whatever else a report can do without. It comes later, so
// that a failure in a search's last run is still shrunk.
func (d *deadline) endsReplays() bool { return d.isWithin(d.reserve / 2) }

func (d *deadline) isWithin(margin time.Duration) bool {
	const runsToReport = 4 // the next, and those that confirm and trace a failure
	if d.at.IsZero() {
		return false
	}
	now := time.Now()
	d.slowestRun, d.lastLook = max(d.slowestRun, now.Sub(d.lastLook)), now
	return d.at.Sub(now) < margin+runsToReport*d.slowestRun
}

// timeout says how far the search got, if the deadline has ended it.
func (s *search) timeout() *judge.Timeout {
	if !s.timedOut {
		return nil
	}
	timeout := &judge.Timeout{Seed: s.cfg.Seed, Runs: s.total.runs}
	if !s.cfg.Exhaustive || s.cfg.RunsGiven {
		timeout.Wanted = s.cfg.wantedRuns(&s.total.effort)
	}
	return timeout
}

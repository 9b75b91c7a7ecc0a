package sim

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/sim/sched"
	"github.com/zksim/zksim/internal/sim/search"
	"github.com/zksim/zksim/internal/sim/trace"
)

// Result is what a search covered and found.
type Result struct {
	Runs, Steps int      // searched, up to the first failure; shrinking is not counted
	Exhausted   bool     // no schedule within the bounds is left
	Failure     *Failure // nil if none was found

	Failures   []*Failure     // Failure and, under KeepGoing, one of each other kind
	FailedRuns int            // how many, those that are known too
	Known      map[string]int // how many runs failed with each text of the option Known

	Seed        uint64
	Faults      map[Fault]int // how many of each kind fired
	VirtualTime time.Duration // over all runs
	Coverage    Coverage
	LeftOut     LeftOut  // of a search that has passed
	Advice      []Advice // likewise; at most one piece by each rule
}

// String says what the search covered, on one line.
func (r Result) String() string {
	var faults []string
	for kind := Disconnect; kind <= sched.LastFault; kind++ {
		if n := r.Faults[kind]; n > 0 {
			faults = append(faults, fmt.Sprintf("%d %v", n, kind))
		}
	}
	if faults == nil {
		faults = []string{"none"}
	}
	text := fmt.Sprintf("%s, %s, %v of virtual time, seed %d; faults: %s",
		trace.Plural(r.Runs, "run"), trace.Plural(r.Steps, "step"), r.VirtualTime.Round(time.Second), r.Seed, strings.Join(faults, ", "))
	var known []string
	for _, part := range slices.Sorted(maps.Keys(r.Known)) {
		known = append(known, fmt.Sprintf("%q in %s", part, trace.Plural(r.Known[part], "run")))
	}
	if len(known) > 0 {
		text += "; known: " + strings.Join(known, ", ")
	}
	if len(r.Coverage.Calls) > 0 {
		text += "; covered " + r.Coverage.String()
	}
	if leftOut := r.LeftOut.String(); leftOut != "" {
		text += "; " + leftOut
	}
	if r.Exhausted {
		text += "; no schedule is left"
	}
	return text
}

// HTML is one web page that loads nothing else, with the table of [Coverage] and, as
// [Failure.HTML] has it, any failure.
func (r Result) HTML() []byte {
	var report *trace.Report
	if r.Failure != nil {
		report = r.Failure.report()
	}
	searched := []string{r.String()}
	for _, advice := range r.Advice {
		searched = append(searched, fmt.Sprintf("Advice: %v (token %s)", advice, advice.Token))
	}
	return trace.Page(report, strings.Join(searched, ". "), r.Coverage.inner().Rows())
}

func newResult(r search.Result) Result {
	faults := make(map[Fault]int)
	for kind, n := range r.Faults[:sched.Stall] {
		if n > 0 {
			faults[Fault(kind)] = n
		}
	}
	result := Result{
		Runs: r.Runs, Steps: r.Steps, Exhausted: r.Exhausted, FailedRuns: r.FailedRuns, Known: r.Known,
		Seed: r.Seed, Faults: faults, VirtualTime: r.VirtualTime, Coverage: newCoverage(r.Coverage), LeftOut: LeftOut(r.LeftOut),
	}
	for _, advice := range r.Advice {
		result.Advice = append(result.Advice, Advice(advice))
	}
	for _, f := range r.Failures {
		result.Failures = append(result.Failures, newFailure(f.Report))
		result.Failure = result.Failures[0]
	}
	return result
}

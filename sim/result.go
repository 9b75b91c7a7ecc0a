package sim

import (
	"fmt"
	"math"
	"strings"
	"time"
)

// Result is what a search covered and found.
type Result struct {
	Runs, Steps int      // searched, up to the first failure; shrinking is not counted
	Exhausted   bool     // no schedule within the bounds is left
	Failure     *Failure // nil if none was found

	Seed        uint64
	Faults      map[Fault]int // how many of each kind fired
	VirtualTime time.Duration // over all runs
	// Skipped counts the runs that were given up because a fault needed time
	// to pass while a goroutine waited on a sync.Mutex.
	Skipped int
}

// String says what the search covered, on one line.
func (r Result) String() string {
	var faults []string
	for kind := Disconnect; kind <= Expire; kind++ {
		if n := r.Faults[kind]; n > 0 {
			faults = append(faults, fmt.Sprintf("%d %v", n, kind))
		}
	}
	if faults == nil {
		faults = []string{"none"}
	}
	text := fmt.Sprintf("%s, %s, %v of virtual time, seed %d; faults: %s",
		plural(r.Runs, "run"), plural(r.Steps, "step"), r.VirtualTime.Round(time.Second), r.Seed, strings.Join(faults, ", "))
	if r.Exhausted {
		text += "; no schedule is left"
	}
	if r.Skipped > 0 {
		text += fmt.Sprintf(`; %s skipped, as time could not pass during a wait on a sync.Mutex ("zksim test" runs those too)`, plural(r.Skipped, "run"))
	}
	return text
}

func plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

type tally struct {
	runs, steps, skipped int
	faults               faultCounts
	elapsed              time.Duration
}

func (t *tally) add(o *outcome) {
	one := tally{runs: 1, steps: o.steps, faults: o.faults, elapsed: o.elapsed}
	if o.skipped {
		one.skipped = 1
	}
	t.merge(&one)
}

func (t *tally) merge(other *tally) {
	t.runs, t.steps, t.skipped = t.runs+other.runs, t.steps+other.steps, t.skipped+other.skipped
	t.elapsed += min(other.elapsed, math.MaxInt64-t.elapsed)
	for kind, n := range other.faults {
		t.faults[kind] += n
	}
}

func (s *search) result() Result {
	t := &s.total
	r := Result{
		Runs: t.runs, Steps: t.steps, Exhausted: s.exhausted, Seed: s.cfg.seed,
		Faults: make(map[Fault]int), VirtualTime: t.elapsed, Skipped: t.skipped,
	}
	for kind, n := range t.faults {
		if n > 0 {
			r.Faults[Fault(kind)] = n
		}
	}
	return r
}

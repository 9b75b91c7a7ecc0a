package search

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/machine"
	"github.com/zksim/zksim/internal/sim/sched"
	"github.com/zksim/zksim/internal/sim/trace"
)

// needOverlay are the features that only the overlay can give.
const needOverlay = sched.Switches | sched.SplitReads | sched.Skew

// LeftOut is sim.LeftOut.
type LeftOut struct {
	Faults       []sched.Fault
	Features     []string
	NeedsOverlay []string
	Timers       []string
	Refused      []string
}

// timerTally has each place at which a timer was still running at the end of a run, or has fired.
type timerTally map[goruntime.Stack]machine.Timer

func (t *timerTally) add(timers []machine.Timer) {
	for _, timer := range timers {
		if *t == nil {
			*t = make(timerTally)
		}
		if timer.Fired || timer.Left > 0 && !(*t)[timer.Stack].Fired {
			(*t)[timer.Stack] = timer
		}
	}
}

// neverFired goes by the line, whatever has led there.
func (t timerTally) neverFired() (texts []string) {
	hasFired := make(map[string]bool)
	var rest []machine.Timer
	for _, timer := range t {
		if timer.Fired {
			hasFired[trace.SourceOf(timer.Stack)] = true
		} else {
			rest = append(rest, timer)
		}
	}
	slices.SortFunc(rest, func(a, b machine.Timer) int {
		return cmp.Or(cmp.Compare(trace.SourceOf(a.Stack), trace.SourceOf(b.Stack)), cmp.Compare(b.Span, a.Span))
	})
	for _, timer := range rest {
		if source := trace.SourceOf(timer.Stack); !hasFired[source] {
			hasFired[source], texts = true, append(texts, fmt.Sprintf("%v at %s", timer.Span, source))
		}
	}
	return texts
}

func (s *search) leftOut() LeftOut {
	off, kinds := s.cfg.Off, s.cfg.kindsFor(s.cfg.Setting.Members)
	out := LeftOut{Features: off.Names(), Timers: s.total.timers.neverFired(), Refused: s.total.refused}
	for kind := sched.Disconnect; kind <= sched.LastFault; kind++ {
		if s.cfg.Budget == 0 || !slices.Contains(kinds, kind) {
			out.Faults = append(out.Faults, kind)
		} else if kind == sched.ClockJump && !s.shared.Overlaid() {
			out.NeedsOverlay = append(out.NeedsOverlay, kind.String())
		}
	}
	if !s.shared.Overlaid() {
		out.NeedsOverlay = append(append((needOverlay&^off).Names(), out.NeedsOverlay...), "the code's own timers")
	}
	return out
}

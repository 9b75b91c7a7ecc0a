package sim

import (
	"fmt"
	"strings"

	"github.com/zksim/zksim/internal/sim/sched"
)

// Feature is something that real machines do when nothing is wrong with them, or a length that real faults have.
// A random search has them all, unless [Without] turns some off. Skew, Stalls and LongOutages need a fault budget, but take none of it.
type Feature = sched.Feature

const (
	// Switches let a goroutine give way to another of its process at any operation on a lock or a channel. They need [Main].
	Switches Feature = sched.Switches
	// SplitReads has the bytes between two processes arrive in other pieces than they were written in. It needs [Main].
	SplitReads Feature = sched.SplitReads
	// Skew sets a machine's wall clock up to 100 ms ahead. It needs [Main].
	Skew Feature = sched.Skew
	// Stalls stop a process as [Pause] does, for at most 0.04 of its session timeout, and at least a session timeout apart.
	Stalls Feature = sched.Stalls
	// LongOutages lets some faults last for minutes, at most five in all in one run.
	LongOutages Feature = sched.LongOutages
	// Latency has a dial or a message take 100 µs or more.
	Latency Feature = sched.Latency
)

// Without narrows the search. A pass then says that it has left these out.
func Without(features ...Feature) Option {
	return func(c *config) {
		for _, feature := range features {
			c.Off |= feature
		}
	}
}

// LeftOut is what a search has not tried, and so what a pass says nothing of.
type LeftOut struct {
	Faults       []Fault  `json:"faults,omitempty"`       // the kinds that were off
	Features     []string `json:"features,omitempty"`     // likewise
	NeedsOverlay []string `json:"needsOverlay,omitempty"` // what it would have had under Main
	Timers       []string `json:"timers,omitempty"`       // of services, that were running at the end of a run and fired in none
	Refused      []string `json:"refused,omitempty"`      // what programs have tried, and got an error for
}

func (l LeftOut) String() string {
	var off, parts []string
	for _, kind := range l.Faults {
		off = append(off, kind.String())
	}
	if len(off) == int(sched.LastFault) {
		off = []string{"all faults"}
	}
	add := func(format string, names []string) {
		if len(names) > 0 {
			parts = append(parts, fmt.Sprintf(format, strings.Join(names, ", ")))
		}
	}
	add("left out: %s", append(off, l.Features...))
	add("needs sim.Main: %s", l.NeedsOverlay)
	add("timers that never fired: %s", l.Timers)
	add("programs were refused: %s", l.Refused)
	return strings.Join(parts, "; ")
}

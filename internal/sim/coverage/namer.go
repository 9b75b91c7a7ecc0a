package coverage

import (
	"slices"

	"github.com/zksim/zksim/internal/sim/sched"
	"github.com/zksim/zksim/internal/sim/trace"
)

// Namer is the sched.Observer that gives a tally's calls their words and source lines. To
// take the stack of every call would slow each run, so a few are made again for this.
type Namer struct{ Tally *Tally }

// Happened is for sched.Observer.
func (n Namer) Happened(scene sched.Scene, e sched.Event) {
	call := n.Tally.calls[e.Call]
	if call == nil || call.text != "" && e.Callers == nil { // A stock client's line takes a dump of all stacks.
		return
	}
	call.text = e.CallText
	if source := trace.Source(scene, e); source != "" && !slices.Contains(call.sources, source) {
		call.sources = append(call.sources, source)
	}
}

// Chosen is for sched.Observer.
func (Namer) Chosen() {}

// Note is for sched.Observer.
func (Namer) Note(_, _ string, _ []uintptr) {}

// StepEnded is for sched.Observer.
func (Namer) StepEnded(sched.Scene) {}

// Finished is for sched.Observer.
func (Namer) Finished(sched.Scene, error) {}

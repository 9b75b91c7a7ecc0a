package guide

import (
	"time"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/sched"
)

// LongestRun is the most for which services are kept going.
const LongestRun = time.Hour

// horizon learns how long a run must last for the services to do all that they do. One run with no fault
// lasts for LongestRun, and shows when they last send something new. Any run shows the timers that it has not waited for.
type horizon struct {
	extra       time.Duration // beyond the usual time
	hasServices bool
	isProbed    bool
	timers      map[goruntime.Stack]bool // that have moved it

	usualSteps, longSteps int
}

// ending is what a horizon needs of a run.
type ending struct {
	hasServices bool
	steps       int
	lastNews    time.Duration // when a new kind of message was last sent, in a run that was lengthened
	pending     []pendingTimer
}

type pendingTimer struct {
	stack goruntime.Stack
	due   time.Duration
}

func endingOf(o *sched.Outcome) ending {
	e := ending{hasServices: len(o.Services) > 0, steps: len(o.Choices)}
	for _, t := range o.Timers {
		if !t.Fired && t.Left > 0 {
			e.pending = append(e.pending, pendingTimer{t.Stack, o.Elapsed + time.Duration(t.Left)})
		}
	}
	if o.ExtraTime == 0 || o.Faults.Total() > 0 {
		return e
	}
	seen := make(map[form.Hash]bool)
	for _, c := range o.Choices {
		if !seen[c.Site.Form] {
			seen[c.Site.Form], e.lastNews = true, c.At
		}
	}
	return e
}

func (h *horizon) learn(e ending, wasLong bool, usual time.Duration) {
	const aftermath = 30 * time.Second
	h.hasServices = h.hasServices || e.hasServices
	if wasLong {
		h.longSteps += e.steps
	} else {
		h.usualSteps += e.steps
	}
	reach := func(at time.Duration) {
		if at > usual && at.Truncate(time.Minute) <= LongestRun {
			h.extra = max(h.extra, (at + aftermath - usual).Truncate(time.Second))
		}
	}
	reach(e.lastNews)
	for _, t := range e.pending {
		if h.timers == nil {
			h.timers = make(map[goruntime.Stack]bool)
		}
		if !h.timers[t.stack] {
			h.timers[t.stack] = true
			reach(t.due)
		}
	}
}

// needsProbe is true once.
func (h *horizon) needsProbe() bool {
	needs := h.hasServices && !h.isProbed
	h.isProbed = h.isProbed || needs
	return needs
}

// hasRoom keeps long runs to about half of a search's steps.
func (h *horizon) hasRoom() bool { return h.longSteps <= h.usualSteps }

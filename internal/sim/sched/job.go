package sched

import (
	"fmt"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/server/server"
	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/machine"
	"github.com/zksim/zksim/internal/sim/rules"
	"github.com/zksim/zksim/internal/sim/zksteer"
)

// Setting is what a run depends on besides its choices, and so what a token holds.
type Setting struct {
	Members int
	Layout  int // who leads at first, and in which order clients try the members
	Stock   bool
	NoLeaks bool
	Instant bool // dials, messages and work take no time
	judge.Limits
	Server zksteer.Template // in no token: a replay is given it again
	Rules  Rules            // likewise
}

// Layouts is how many there are.
func (s Setting) Layouts() int { return zksteer.Layouts(s.Members) }

// Validate names what is out of range.
func (s Setting) Validate() error {
	switch {
	case s.Members < 1 || s.Members > server.MaxMembers:
		return fmt.Errorf("an ensemble has 1 to %d members, not %d", server.MaxMembers, s.Members)
	case s.Layout < 0 || s.Layout >= s.Layouts():
		return fmt.Errorf("there is no layout %d of %d members", s.Layout, s.Members)
	case s.StuckAfter <= 0 || s.StuckAfter > machine.LongestSpan:
		return fmt.Errorf("the time after which a run is stuck must be positive and under ten years, not %v", s.StuckAfter)
	case s.ServiceTime < 0 || s.ServiceTime > machine.LongestSpan:
		return fmt.Errorf("the time for which services run must be from zero to ten years, not %v", s.ServiceTime)
	case s.EventuallyWithin < 0 || s.EventuallyWithin > machine.LongestSpan:
		return fmt.Errorf("the time for eventual checks must be from zero to ten years, not %v", s.EventuallyWithin)
	case s.StepLimit < 1:
		return fmt.Errorf("the step limit must be at least 1, not %d", s.StepLimit)
	}
	return nil
}

// Job is one run to make.
type Job struct {
	Setting  Setting
	Scenario func(*World)
	Chooser  Chooser
	machine.Plan
	// NewObserver, if set, is called before each attempt at the run.
	NewObserver func() Observer
	HaltAt      int // if not zero, the run ends just short of this step
}

// Outcome is what came of a run.
type Outcome struct {
	judge.Verdict
	Stacks []goruntime.Goroutine // that its error concerns
	// MayWake is true of a stuck run with a goroutine whose sleep cannot be seen to end. Only an observed run knows.
	MayWake bool

	Choices         []Choice
	Names           []string // of the processes, if the run has failed or has findings
	Members, Layout int
	machine.Plan
	Steps    int
	Faults   FaultCounts
	Elapsed  time.Duration
	Longest  time.Duration // stretch of time with no step, but for the last of a stuck run
	Dialled  bool          // some process used a stock client
	HasSent  bool          // a step has delivered something of the scenario's own, which the handshake of Process.Client is not
	Observer Observer

	Drivers                []int32 // the processes at which no fault aims
	Services               []int32
	Strikes                []Strike
	LostReply              bool // a server took a call, and the caller lived on but never had the reply
	LostSession            bool // that of a process which lived on
	Goals                  []judge.Goal
	Contentions            []goruntime.Contention
	QuirksTaken            []machine.Quirk
	Timers                 []machine.Timer
	TimersFired            int      // only the overlay counts them
	Refused                []string // to programs
	ProgramWork            int
	ServiceTime, ExtraTime time.Duration
	Findings               []*rules.Finding // that are advice, if the run has passed

	norms *rules.Norms
}

// Clone is o with choices of its own.
func (o *Outcome) Clone() *Outcome {
	clone := *o
	clone.Choices = slices.Clone(o.Choices)
	return &clone
}

// Work is what the run has cost, in steps. Timers take no step, yet may be most of that.
func (o *Outcome) Work(overlaid bool) int {
	const setUp, connections, timersPerStep = 10, 200, 4
	work, timers := len(o.Choices)+setUp+o.ProgramWork, o.TimersFired
	if o.Dialled {
		work += connections
	}
	if o.Dialled && !overlaid { // Its pings cannot be counted.
		timers = int(o.Elapsed / time.Second)
	}
	return work + timers/timersPerStep
}

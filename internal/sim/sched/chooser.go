package sched

import (
	"time"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/server/network"
)

// Chooser is a source of choices. Random search, exhaustive search, shrinking
// and replay differ in nothing else.
type Chooser interface {
	// Begin precedes each run, and a second attempt at the same one.
	Begin()
	// Choose returns a step that [Allows] is true of. If it is false the run is cut short.
	Choose(View) (Step, bool)
	// Observe follows each step, the last included, once every goroutine is blocked.
	Observe(View)
	// End follows the run.
	End(*Outcome)
}

// View is what a chooser may know of a run. Nothing that it returns may be changed.
type View interface {
	// Options are never none: if nothing else can happen, time can pass. They are sorted by actor.
	Options() []Option
	// Plainest is the index of the option in the schedule that is easiest to read.
	Plainest() int
	// Traits are those of the message that an option delivers, or zero.
	Traits(option int) network.Traits
	// Site is likewise.
	Site(option int) network.Site
	// Member is the one that takes part in an option, if one does.
	Member(option int) (member int, ok bool)

	// Latest is the choice of the step before.
	Latest() Choice
	Taken() int  // choices so far
	Turn() int32 // the actor of the latest step
	Faults() int // so far
	Now() time.Duration
	// NextWake is when the next process wakes from Sleep.
	NextWake() (at time.Duration, ok bool)

	// Goals counts the scenario's "sometimes" conditions that have come true in this run.
	Goals() int

	Members() int
	Processes() int
	Process(who int32) ProcessState
	// CanSuffer reports whether the target of a fault is in a state to be hit.
	CanSuffer(fault Step) bool
	// CanLinger reports whether messages and members' writes may take d longer, with no fault.
	CanLinger(d time.Duration) bool
	// SessionTimeout is the yardstick for the length of a fault.
	SessionTimeout(fault Step) time.Duration

	// Touched is what the latest request or write touched on the server.
	Touched() network.Access
	// AdminCalls counts the requests of World.Admin.
	AdminCalls() int64
	// ServerIsWatched is true if code may look at the server at any step.
	ServerIsWatched() bool
	// ProcessesTalk is true once one has listened for another.
	ProcessesTalk() bool
	// HasPoints is true if a pause can begin within a step.
	HasPoints() bool
}

// ProcessState is what a [View] shows of a process.
type ProcessState struct {
	network.Activity
	Role    form.Hash // of its name, so worker1 and worker2 have the same
	Started bool
	Running bool // a goroutine that the run waits for has yet to return
	Waiting bool // for a step of its own
	Member  int  // that it last connected to
}

// Idle reports whether nothing can happen until time passes.
func Idle(v View) bool { return v.Options()[0].Kind == StepTime }

// Nth is the option that many on from the plainest.
func Nth(v View, pick int) Step {
	options := v.Options()
	return options[(v.Plainest()+pick)%len(options)].Step
}

// Find returns the index of s among options, or -1.
func Find(options []Option, s Step) int {
	for i := firstOf(options, s.Actor()); i < len(options) && options[i].Actor() == s.Actor(); i++ {
		if options[i].Step == s {
			return i
		}
	}
	return -1
}

// Allows is true of an option, of a fault that its target can suffer, of a little
// lingering and, while the run is idle, of a StepTime with a limit.
func Allows(v View, s Step) bool {
	switch s.Kind {
	case StepFault:
		return v.CanSuffer(s)
	case StepTime:
		return s.Lingers() && v.CanLinger(s.Span) || !s.Lingers() && Idle(v)
	}
	return Find(v.Options(), s) >= 0
}

// Targets is how many processes or members a kind of fault can aim at.
func Targets(v View, kind Fault) int32 {
	if kind.HitsMembers() {
		return int32(v.Members())
	}
	return int32(v.Processes())
}

// AppendFaults adds every fault of the given kinds that can happen now, at the key spans.
func AppendFaults(steps []Step, v View, kinds ...Fault) []Step {
	for _, kind := range kinds {
		for who := range Targets(v, kind) {
			s := Step{Kind: StepFault, Fault: kind, Who: who}
			if !v.CanSuffer(s) {
				continue
			}
			spans := []time.Duration{0}
			if keys := KeySpans(v.SessionTimeout(s)); kind.HasSpan() {
				spans = keys[:]
			}
			for _, s.Slot = range SlotsOf(v, kind, who) {
				for _, s.Span = range spans {
					for _, s.Ways = range VariantsOf(v, kind) {
						steps = append(steps, s)
					}
				}
			}
		}
	}
	return steps
}

// VariantsOf are the Ways of a kind of fault that differ in this run.
func VariantsOf(v View, kind Fault) []Ways {
	if variants := kind.Variants(); kind.HitsMembers() && kind != Overload && v.Members() == 1 {
		return variants[:1]
	}
	return kind.Variants()
}

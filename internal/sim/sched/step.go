// Package sched makes one run of a scenario. It waits until every goroutine is
// blocked, lists the steps that are possible, has a [Chooser] pick one, takes it,
// and tells an [Observer]. It decides nothing itself.
package sched

import (
	"time"

	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/sim/machine"
)

// StepKind says what happens in a step.
type StepKind uint8

// The kinds of step, which package sim describes.
const (
	StepResume StepKind = iota
	StepRequest
	StepReply
	StepApply
	StepTime
	StepFault
)

func (k StepKind) String() string {
	return [...]string{"resume", "request", "reply", "apply", "time", "fault"}[k]
}

// MarshalText gives the name of k.
func (k StepKind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// Step names a choice in a way that still makes sense when others are left out.
type Step struct {
	Kind  StepKind
	Fault Fault
	Ways  Ways          // that a fault stalls
	Who   int32         // a process, or the member of StepApply and of a fault on members
	Slot  int32         // tells apart a process's options; of a fault, see Fault.HitsLinks and Fault.Pauses
	Span  time.Duration // of a fault; for StepTime a limit, if not zero
}

// LongestLinger is how much time may pass with something under way, between two moments at which nothing is.
const LongestLinger = 200 * time.Millisecond

// Linger is the step in which some time passes while messages are on the wire, and members lag.
func Linger(d time.Duration) Step { return Step{Kind: StepTime, Ways: Up | Down, Span: d} }

// Lingers reports whether s is from [Linger].
func (s Step) Lingers() bool { return s.Kind == StepTime && s.Ways != 0 }

// isArmed is true of a pause that is to begin within a later step.
func (s Step) isArmed() bool { return s.Fault.Pauses() && s.Slot > 0 }

// FirstMember numbers the members of an ensemble after all processes.
const FirstMember = 1 << 20

// Actor is whose turn a step is.
func (s Step) Actor() int32 {
	if s.onMember() {
		return FirstMember + s.Who
	}
	return s.Who
}

func (s Step) onMember() bool { return s.Kind == StepApply || s.Fault.HitsMembers() }

// Option is a step that is possible now, other than a fault.
type Option struct {
	Step
	Starts   bool  // it starts a goroutine
	Restarts bool  // it is one of the times, by Slot from short to long, after which a service can start again
	Peer     int32 // the process at the far end of its link, or Nobody

	move *network.Move
	wait *machine.Wait
}

// Choice is a step that was taken.
type Choice struct {
	Step
	Pick      int32 // which option, counted on from the plainest; -1 for none of them
	HadRivals bool  // there was more than one option
	Heals     Fault // the kind whose end has ended a wait, if one has
	At        time.Duration
	Site      network.Site
	Shape     uint32 // of the message and the options, to notice a replay that strays
}

// Repeats reports whether c is the same step as other. Sites may differ by random data.
func (c Choice) Repeats(other Choice) bool {
	c.Site = other.Site
	return c == other
}

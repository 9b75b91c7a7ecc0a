// Package sched makes one run of a scenario. It waits until every goroutine is
// blocked, lists the steps that are possible, has a [Chooser] pick one, takes it,
// and tells an [Observer]. It decides nothing itself.
package sched

import (
	"time"

	"github.com/zksim/zksim/internal/network"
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
	Ways  Ways  // that a fault stalls
	Who   int32 // a process, or the member of StepApply and of a fault on members
	Slot  int32
	Span  time.Duration // of a fault; for StepTime a limit, if not zero
}

// firstMember numbers the members of an ensemble after all processes.
const firstMember = 1 << 20

// Actor is whose turn a step is.
func (s Step) Actor() int32 {
	if s.onMember() {
		return firstMember + s.Who
	}
	return s.Who
}

func (s Step) onMember() bool { return s.Kind == StepApply || s.Fault.HitsMembers() }

// Option is a step that is possible now, other than a fault.
type Option struct {
	Step
	Starts bool // it starts a goroutine

	move   *network.Move
	waiter *waiter
}

// Choice is a step that was taken.
type Choice struct {
	Step
	Pick  int32  // which option, counted on from the plainest; -1 for none of them
	Shape uint32 // of the message and the options, to notice a replay that strays
}

// Mix is the finaliser of SplitMix64.
func Mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

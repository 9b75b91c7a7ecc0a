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

// LongestLinger is how much time may pass with something under way, between two moments at which nothing is.
const LongestLinger = 200 * time.Millisecond

// Linger is the step in which some time passes while messages are on the wire, and members lag.
func Linger(d time.Duration) Step { return Step{Kind: StepTime, Ways: Up | Down, Span: d} }

// Lingers reports whether s is from [Linger].
func (s Step) Lingers() bool { return s.Kind == StepTime && s.Ways != 0 }

// FirstMember numbers the members of an ensemble after all processes.
const FirstMember = 1 << 20

// Actor is whose turn a step is.
func (s Step) Actor() int32 {
	if s.onMember() {
		return FirstMember + s.Who
	}
	return s.Who
}

func (s Step) onMember() bool { return s.Kind == StepApply || s.Fault != 0 && s.Fault.HitsMembers() }

// Option is a step that is possible now, other than a fault.
type Option struct {
	Step
	Starts   bool  // it starts a goroutine
	Restarts bool  // it is one of the times, by Slot from short to long, after which a service can start again
	Peer     int32 // the process at the far end of its link, or Nobody

	move   *network.Move
	waiter *waiter
}

// Choice is a step that was taken.
type Choice struct {
	Step
	Pick  int32 // which option, counted on from the plainest; -1 for none of them
	At    time.Duration
	Site  network.Site
	Shape uint32 // of the message and the options, to notice a replay that strays
}

// Repeats reports whether c is the same step as other. Sites may differ by random data.
func (c Choice) Repeats(other Choice) bool {
	c.Site = other.Site
	return c == other
}

// Mix is the finaliser of SplitMix64.
func Mix(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// seeds gives each step a seed of its own, under the overlay. Code that draws only
// the first time it runs, such as a lazy initialiser, then upsets no later step.
type seeds struct {
	r     *run
	at    time.Duration
	count uint64 // of those given at that instant
}

// forStep goes by the process and its own count of steps. A global step number
// would change when shrinking deletes another process's steps, and the failure would vanish.
func (s *seeds) forStep(step Step) {
	if s.r.overlay == nil || step.Kind == StepTime || step.onMember() {
		s.forInstant()
		return
	}
	p := s.r.processes[step.Who]
	p.steps++
	s.use(uint64(step.Who)<<32 | uint64(p.steps))
}

// forInstant is for what no process does.
func (s *seeds) forInstant() {
	if s.r.overlay == nil {
		return
	}
	if s.at != s.r.clock.now {
		s.at, s.count = s.r.clock.now, 0
	}
	s.count++
	s.use(^Mix(uint64(s.at)) + s.count)
}

func (s *seeds) use(salt uint64) { s.r.overlay.ZksimSeed(Mix(s.r.Seed ^ Mix(salt))) }

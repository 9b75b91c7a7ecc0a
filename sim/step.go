package sim

import (
	"time"

	"github.com/zksim/zksim/zkmem"
)

// StepKind says what happens in a step.
type StepKind uint8

// The kinds of step.
const (
	StepResume  StepKind = iota // a goroutine starts or wakes
	StepRequest                 // the server takes a request
	StepReply                   // a client takes a reply, an event or the end of its connection
	StepApply                   // a member catches up by one write
	StepTime                    // time passes, until something comes of it
	StepFault
)

func (k StepKind) String() string {
	return [...]string{"resume", "request", "reply", "apply", "time", "fault"}[k]
}

// MarshalText gives the name of k.
func (k StepKind) MarshalText() ([]byte, error) { return []byte(k.String()), nil }

// step names a choice in a way that still makes sense when others are left out.
type step struct {
	kind  StepKind
	fault Fault
	ways  ways  // that a fault stalls
	who   int32 // a process, or the member of StepApply and Failover
	slot  int32
	span  time.Duration // of a fault; for StepTime a limit, if not zero
}

// membersFrom numbers the members of an ensemble after all processes.
const membersFrom = 1 << 20

// actor is whose turn a step is.
func (s step) actor() int32 {
	if s.kind == StepApply || s.fault == Failover {
		return membersFrom + s.who
	}
	return s.who
}

// option is a step that is possible now, other than a fault.
type option struct {
	step
	move   *zkmem.Move
	waiter *waiter
}

// chooser is a source of choices. Random search, exhaustive search, shrinking
// and replay differ in nothing else.
type chooser interface {
	// begin precedes each run, and a second attempt at the same one.
	begin()
	// choose returns one of r.options, a fault that r allows, or, while r is
	// idle, a StepTime with a limit. If it is false the run is cut short.
	choose(r *run) (step, bool)
}

// choice is a step that was taken.
type choice struct {
	step
	pick  int32  // which option, counted on from the plainest; -1 for none of them
	shape uint32 // of the message and the options, to notice a replay that strays
}

// fairShare is how many steps in a row the plainest schedule gives one actor.
const fairShare = 100

// listOptions finds what can happen next. It is never nothing: time can pass.
func (r *run) listOptions() {
	r.moves = r.net.Moves(r.moves[:0])
	r.options = r.options[:0]
	next := 0
	r.mu.Lock()
	for i, p := range r.processes {
		for ; next < len(r.moves) && r.moves[next].Host == p.host; next++ {
			m := &r.moves[next]
			kind := StepReply
			if m.Kind == zkmem.TakeRequest {
				kind = StepRequest
			}
			r.options = append(r.options, option{step: step{kind: kind, who: int32(i), slot: int32(m.Slot)}, move: m})
		}
		slot := int32(0)
		for _, w := range p.waiters {
			if w.at <= r.now && !p.paused {
				r.options = append(r.options, option{step: step{kind: StepResume, who: int32(i), slot: slot}, waiter: w})
				slot++
			}
		}
	}
	r.mu.Unlock()
	for ; next < len(r.moves); next++ {
		r.options = append(r.options, option{step: step{kind: StepApply, who: int32(r.moves[next].Member)}, move: &r.moves[next]})
	}
	if len(r.options) == 0 {
		r.options = append(r.options, option{step: step{kind: StepTime}})
	}
}

func (r *run) idle() bool { return r.options[0].kind == StepTime }

// plainest is the index of the option in the schedule that is easiest to read:
// each actor goes on until it waits or yields, and then it is the next one's turn.
func (r *run) plainest() int {
	for i := range r.options {
		o := &r.options[i]
		if actor := o.actor(); actor > r.turn ||
			actor == r.turn && r.streak < fairShare && (o.kind != StepResume || r.streak == 0) {
			return i
		}
	}
	return 0
}

// nth is the option that many on from the plainest.
func (r *run) nth(pick int) step { return r.options[(r.plainest()+pick)%len(r.options)].step }

// find returns the index of s among the options, or -1.
func (r *run) find(s step) int {
	for i := range r.options {
		if r.options[i].step == s {
			return i
		}
	}
	return -1
}

// allows reports whether a chooser may return s.
func (r *run) allows(s step) bool {
	switch s.kind {
	case StepFault:
		return r.canSuffer(s)
	case StepTime:
		return r.idle()
	}
	return r.find(s) >= 0
}

// Package toyrun makes runs with no server, goroutine or clock, for the tests of choosers.
package toyrun

import (
	"cmp"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/sim/sched"
)

// Program is processes that only write. A crash ends one, and other faults change nothing.
type Program struct {
	// Scripts has one for each process, with a small letter for each write. That is its node, and its call site.
	Scripts []string
	Replies bool          // a write takes a second step, for its reply
	Rest    time.Duration // for which a process sleeps after each write; with none, no time can pass
	Members int           // one if zero
	// Goal, if set, is a condition on the order so far.
	Goal func(order string) bool
}

// Run is what came of playing a program.
type Run struct {
	// Order is that of the writes, by process, as in "aba". A capital is a fault on a process, and a digit one on a member.
	Order   string
	Choices []sched.Choice
	Faults  []Fault
}

// Fault is one that has struck.
type Fault struct {
	Kind sched.Fault
	Node byte // of the write that its victim had under way, or zero
}

// StepLimit keeps a chooser that never lets a run end from hanging its test.
const StepLimit = 1000

// Play has c make one run. It fails the test if c chooses a step that is not allowed, or too many.
func (p Program) Play(t testing.TB, c sched.Chooser) Run {
	t.Helper()
	v := &view{program: p}
	for _, script := range p.Scripts {
		v.processes = append(v.processes, process{left: script})
	}
	c.Begin()
	for len(v.Options()) > 0 {
		s, ok := c.Choose(v)
		if !ok {
			break
		}
		if !sched.Allows(v, s) {
			t.Fatalf("after %q it chose %+v", v.run.Order, s)
		}
		if v.Taken() == StepLimit {
			t.Fatalf("%q has not ended in %d steps", v.run.Order, StepLimit)
		}
		v.take(s)
		c.Observe(v)
	}
	outcome := sched.Outcome{Choices: v.run.Choices}
	c.End(&outcome)
	if outcome.Err != nil {
		t.Fatal(outcome.Err)
	}
	return v.run
}

type process struct {
	left        string // of its script
	awaitsReply bool   // to the first of those
	wakesAt     time.Duration
}

// view is the sched.View of a run under way.
type view struct {
	program   Program
	processes []process
	run       Run
	now       time.Duration
	goals     int
	touched   network.Access
}

func (v *view) take(s sched.Step) {
	choice := sched.Choice{Step: s, Pick: int32(sched.Find(v.Options(), s)), At: v.now}
	switch s.Kind {
	case sched.StepFault:
		v.strike(s)
	case sched.StepTime:
		v.pass(s.Span)
	default:
		choice.Site = v.Site(int(choice.Pick))
		v.deliver(s)
	}
	v.run.Choices = append(v.run.Choices, choice)
	if v.program.Goal != nil && v.program.Goal(v.run.Order) {
		v.goals = 1
	}
}

func (v *view) strike(s sched.Step) {
	fault := Fault{Kind: s.Fault}
	if s.Fault.HitsMembers() {
		v.run.Order += string('0' + s.Who)
	} else {
		v.run.Order += string('A' + s.Who)
		if !v.Process(s.Who).Waiting {
			fault.Node = v.processes[s.Who].left[0]
		}
	}
	if s.Fault == sched.Crash {
		v.processes[s.Who] = process{}
	}
	v.run.Faults = append(v.run.Faults, fault)
}

// pass lets time pass until a process wakes, or up to a limit that is not zero.
func (v *view) pass(limit time.Duration) {
	next, sleeps := v.NextWake()
	if !sleeps || limit > 0 && v.now+limit < next {
		next = v.now + limit
	}
	v.now = next
}

func (v *view) deliver(s sched.Step) {
	p := &v.processes[s.Who]
	if s.Kind == sched.StepRequest {
		node := bitOf(p.left[0])
		v.touched = network.Access{Reads: node, Writes: node}
		v.run.Order += string('a' + s.Who)
	}
	p.awaitsReply = s.Kind == sched.StepRequest && v.program.Replies
	if !p.awaitsReply {
		p.left, p.wakesAt = p.left[1:], v.now+v.program.Rest
	}
}

func bitOf(node byte) uint64 { return 1 << (node - 'a') }

// Options are none once the run is over.
func (v *view) Options() (options []sched.Option) {
	for who := range int32(len(v.processes)) {
		step := sched.Step{Kind: sched.StepRequest, Who: who}
		if v.processes[who].awaitsReply {
			step.Kind = sched.StepReply
		}
		if p := v.Process(who); p.Running && !p.Waiting {
			options = append(options, sched.Option{Step: step, Peer: sched.Nobody})
		}
	}
	if _, sleeps := v.NextWake(); sleeps && len(options) == 0 {
		return []sched.Option{{Step: sched.Step{Kind: sched.StepTime}, Peer: sched.Nobody}}
	}
	return options
}

func (v *view) Process(who int32) sched.ProcessState {
	p := v.processes[who]
	return sched.ProcessState{Started: true, Running: p.left != "", Waiting: p.left != "" && p.wakesAt > v.now}
}

func (v *view) NextWake() (at time.Duration, ok bool) {
	for who, p := range v.processes {
		if v.Process(int32(who)).Waiting && (!ok || p.wakesAt < at) {
			at, ok = p.wakesAt, true
		}
	}
	return at, ok
}

func (v *view) Site(option int) network.Site {
	o := v.Options()[option]
	if o.Kind == sched.StepTime {
		return network.Site{}
	}
	node := v.processes[o.Who].left[0]
	call := form.HashOf(string(node))
	return network.Site{Call: call, Form: call.And(uint64(o.Kind)), Writes: form.Set(bitOf(node))}
}

func (v *view) Traits(option int) network.Traits {
	isMessage := v.Options()[option].Kind != sched.StepTime
	return network.Traits{IsWrite: isMessage, IsCall: isMessage}
}

func (v *view) CanSuffer(s sched.Step) bool {
	switch {
	case s.Who >= sched.Targets(v, s.Fault):
		return false
	case s.Fault.HitsMembers():
		return v.Members() > 1 || !s.Fault.NeedsEnsemble()
	}
	return v.Process(s.Who).Running
}

func (v *view) CanLinger(time.Duration) bool            { return v.program.Rest > 0 && !sched.Idle(v) }
func (v *view) Plainest() int                           { return 0 }
func (v *view) Latest() sched.Choice                    { return v.run.Choices[len(v.run.Choices)-1] }
func (v *view) Goals() int                              { return v.goals }
func (v *view) Member(int) (int, bool)                  { return 0, true }
func (v *view) Taken() int                              { return len(v.run.Choices) }
func (v *view) Turn() int32                             { return 0 }
func (v *view) Faults() int                             { return len(v.run.Faults) }
func (v *view) Now() time.Duration                      { return v.now }
func (v *view) Members() int                            { return cmp.Or(v.program.Members, 1) }
func (v *view) Processes() int                          { return len(v.processes) }
func (v *view) SessionTimeout(sched.Step) time.Duration { return 10 * time.Second }
func (v *view) Touched() network.Access                 { return v.touched }
func (v *view) AdminCalls() int64                       { return 0 }
func (v *view) ServerIsWatched() bool                   { return false }
func (v *view) HasPoints() bool                         { return false }
func (v *view) ProcessesTalk() bool                     { return false }

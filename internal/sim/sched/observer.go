package sched

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/zksteer"
)

// Observer is told what happens in a run. All but Note are called by the
// scheduler, while every other goroutine is blocked.
type Observer interface {
	// Chosen precedes the events of each choice. One for time to pass may have none, or many.
	Chosen()
	Happened(Scene, Event)
	// Note is a line that a process has logged.
	Note(process, text string)
	// StepEnded follows a step, and each look at the run while time passes.
	StepEnded(Scene)
	// Finished precedes the unwinding of the run.
	Finished(Scene, error)
}

// Nobody stands for a process or a member where none takes part.
const Nobody = -1

// Event is one line of a trace. It is reported just before a step that was
// chosen, and just after one that time has brought.
type Event struct {
	Kind            StepKind
	Process, Member int
	Peer            int    // a process in the place of a member
	Text            string // what the message, fault or timeout is; for a start, the goroutine's name

	Backoff  *time.Duration // after which a service is to start again
	Starts   bool           // a goroutine starts
	Slept    time.Duration  // by one that wakes
	IsCall   bool           // a request that comes of a call
	Call     form.Hash      // that call's site
	CallText string         // what the site stands for
	Callers  []uintptr      // of that call, Yield or Sleep, if known
}

// Scene is a run as an [Observer] may look at it.
type Scene struct{ r *run }

// Setting is the run's.
func (s Scene) Setting() Setting { return s.r.Setting }

// Now is the virtual time since the run began.
func (s Scene) Now() time.Duration { return s.r.clock.now }

// IdleFor is the time since a process last moved.
func (s Scene) IdleFor() time.Duration { return s.r.clock.now - s.r.clock.movedAt }

// Cluster is for questions.
func (s Scene) Cluster() *zksteer.Cluster { return s.r.zk }

// Participant is a process as a [Scene] shows it.
type Participant struct {
	Name                       string
	Crashed, Running, Sleeping bool
	Retired                    bool // it has had the last wake that the run allows it
	Started                    bool
	Sessions                   []int64
}

// Participants are the processes so far.
func (s Scene) Participants() []Participant {
	s.r.mu.Lock()
	defer s.r.mu.Unlock()
	all := make([]Participant, len(s.r.processes))
	for i, p := range s.r.processes {
		all[i] = Participant{p.name, p.crashed, p.isRunning(), len(p.waiters) > 0, p.retired, p.started, p.machine.State().Sessions}
	}
	return all
}

// Goroutines are a process's. Without the overlay, only those that it was given, and their children, are known.
func (s Scene) Goroutines(process int) []goruntime.Goroutine {
	s.r.mu.Lock()
	defer s.r.mu.Unlock()
	p, all := s.r.processes[process], goruntime.InBubble(s.r.bubble)
	if s.r.overlay != nil {
		owned := s.r.overlay.ZksimGoroutines(p.system.owner)
		return slices.DeleteFunc(all, func(g goruntime.Goroutine) bool { return !slices.Contains(owned, g.ID) })
	}
	return slices.DeleteFunc(all, func(g goruntime.Goroutine) bool {
		return !slices.Contains(p.goroutineIDs, g.ID) && !slices.Contains(p.goroutineIDs, g.Creator())
	})
}

func (r *run) report(e Event) { r.outcome.Observer.Happened(Scene{r}, e) }

func eventOf(s Step) Event {
	if s.onMember() {
		return Event{Kind: s.Kind, Process: Nobody, Member: int(s.Who), Peer: Nobody}
	}
	return Event{Kind: s.Kind, Process: int(s.Who), Member: Nobody, Peer: Nobody}
}

// reportChoice precedes a step. o is nil unless the step is an option.
func (r *run) reportChoice(s Step, o *Option) {
	r.outcome.Observer.Chosen()
	e := eventOf(s)
	switch s.Kind {
	case StepTime:
		return
	case StepFault:
		e.Text = injections[s.Fault].begins(r, s)
	case StepApply:
		e.Text = r.zk.DescribeNext(e.Member)
	case StepResume:
		e.Text, e.Starts, e.Slept, e.Callers = o.waiter.name, o.Starts, o.waiter.slept, o.waiter.callers
		e.Backoff = o.waiter.backoff
	default:
		e.Peer, e.Text, e.Callers = int(o.Peer), r.net.Describe(o.move), o.move.Callers()
		if member, ok := zksteer.MemberOf(o.move); ok {
			e.Member, e.IsCall = member, s.Kind == StepRequest && r.net.Traits(o.move).IsCall
		}
		if e.IsCall {
			e.Call, e.CallText = r.net.Site(o.move).Call, zksteer.DescribeCall(o.move)
		}
		e.Text += r.zk.DescribeWait(o.move)
	}
	r.report(e)
}

func (r *run) reportHealing(fault Step) {
	e := eventOf(fault)
	e.Kind, e.Text = StepTime, injections[fault.Fault].ends(fault)
	r.report(e)
}

// takeTimeouts counts what the server has done by itself, and reports whether there was anything.
func (r *run) takeTimeouts() bool {
	timeouts := r.zk.TakeTimeouts()
	r.outcome.Steps += len(timeouts)
	r.losses.noteTimeouts(timeouts)
	for i := 0; r.observed() && i < len(timeouts); i++ {
		r.reportTimeout(timeouts[i])
	}
	return len(timeouts) > 0
}

func (r *run) reportTimeout(t zksteer.Timeout) {
	e := Event{Kind: StepTime, Process: t.Machine, Member: Nobody, Peer: Nobody, Text: t.Text}
	if t.Machine == zksteer.NoMachine {
		e.Process, e.Member = Nobody, t.Member
	}
	r.report(e)
}

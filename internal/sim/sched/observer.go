package sched

import (
	"time"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/machine"
	"github.com/zksim/zksim/internal/sim/zksteer"
)

// Observer is told what happens in a run. All but Note are called by the
// scheduler, while every other goroutine is blocked.
type Observer interface {
	// Chosen precedes the events of each choice. One for time to pass may have none, or many.
	Chosen()
	Happened(Scene, Event)
	// Note is a line that a process has logged, or a quirk, which may have a stack.
	Note(process, text string, stack []uintptr)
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
type Scene struct {
	world  *World
	judge  *judge.Run
	bubble int64
}

// Setting is the run's.
func (s Scene) Setting() Setting { return s.world.setting }

// Now is the virtual time since the run began.
func (s Scene) Now() time.Duration { return s.world.clock.Now() }

// IdleFor is the time since a process last moved.
func (s Scene) IdleFor() time.Duration { return s.Now() - s.judge.MovedAt() }

// Cluster is for questions.
func (s Scene) Cluster() *zksteer.Cluster { return s.world.zk }

// Participant is a process as a [Scene] shows it.
type Participant struct {
	machine.Status
	Name     string
	Sessions []int64
}

// Participants are the processes so far.
func (s Scene) Participants() (all []Participant) {
	for _, m := range s.world.fleet.Machines() {
		all = append(all, Participant{m.Status(), m.Name, s.world.zk.UserOf(m.Who).Sessions})
	}
	return all
}

// Goroutines are a process's.
func (s Scene) Goroutines(process int) []goruntime.Goroutine {
	return s.world.machine(int32(process)).Goroutines(func() []goruntime.Goroutine { return goruntime.InBubble(s.bubble) })
}

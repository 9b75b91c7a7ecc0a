package sched

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/sim/zksteer"
)

// fairShare is how many steps in a row the plainest schedule gives one actor.
const fairShare = 100

// view is a run as a [View].
type view run

func (v *view) Options() []Option { return v.options.all }

// Plainest lets each actor go on until it waits or yields, and then it is the next one's turn.
func (v *view) Plainest() int {
	options := v.Options()
	for i := firstOf(options, v.turn); i < len(options); i++ {
		goesOn := v.streak < fairShare && (options[i].Kind != StepResume || v.streak == 0)
		if goesOn || options[i].Actor() > v.turn {
			return i
		}
	}
	return 0
}

func (v *view) Traits(option int) network.Traits {
	if move := v.options.all[option].move; move != nil {
		return v.net.Traits(move)
	}
	return network.Traits{}
}

func (v *view) Site(option int) network.Site {
	if move := v.options.all[option].move; move != nil {
		return v.net.Site(move)
	}
	return network.Site{}
}

func (v *view) Goals() int { return v.goals.reached }

func (v *view) Member(option int) (int, bool) {
	o := &v.options.all[option]
	if o.move != nil {
		return zksteer.MemberOf(o.move)
	}
	return int(o.Who), o.Kind == StepApply
}

func (v *view) Latest() Choice { return v.outcome.Choices[len(v.outcome.Choices)-1] }

func (v *view) Taken() int { return len(v.outcome.Choices) }

func (v *view) Turn() int32 { return v.turn }

func (v *view) Faults() int { return v.outcome.Faults.Total() }

func (v *view) Now() time.Duration { return v.clock.now }

func (v *view) NextWake() (time.Duration, bool) { return v.clock.nextWake() }

func (v *view) Members() int { return v.Setting.Members }

func (v *view) Processes() int { return len(v.processes) }

func (v *view) Process(who int32) ProcessState {
	v.mu.Lock()
	defer v.mu.Unlock()
	p := v.processes[who]
	state := p.machine.State()
	return ProcessState{state.Activity, p.nameForm, p.started, p.isRunning(), len(p.waiters) > 0, state.Member}
}

func (v *view) CanSuffer(s Step) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case !v.ending.allowsFaults():
		return false
	case s.Fault.NeedsEnsemble() && v.Members() == 1:
		return false
	case s.Fault == Depose && v.zk.Server().Inspect().Leader() != int(s.Who):
		return false
	case s.Fault == Overload && s.Who != 0:
		return false
	case s.onMember():
		return int(s.Who) < v.Members() && !v.faults.rivals(s)
	case int(s.Who) >= len(v.processes):
		return false
	}
	p := v.processes[s.Who]
	if !p.started || p.crashed || p.role == driver || s.Fault == Pause && p.paused {
		return false
	}
	// One that has returned may still be cleaning up.
	hasTraffic := func(o Option) bool { return o.move != nil && (o.Who == s.Who || o.Peer == s.Who) }
	return p.isRunning() || s.Fault != Crash && slices.ContainsFunc(v.options.all, hasTraffic)
}

func (v *view) SessionTimeout(s Step) time.Duration {
	if s.onMember() {
		s.Who = 0
	}
	return v.processes[s.Who].machine.State().Timeout
}

func (v *view) Touched() network.Access { return v.touched }

func (v *view) AdminCalls() int64 { return v.zk.AdminCalls() }

func (v *view) ServerIsWatched() bool {
	return len(v.invariants) > 0 || len(v.outcome.Goals) > 0 || v.serverExposed.Load()
}

func (v *view) ProcessesTalk() bool { return v.peers != nil && v.peers.Used() }

func (v *view) CanLinger(d time.Duration) bool {
	isResume := func(o Option) bool { return o.Kind == StepResume }
	return !Idle(v) && d > 0 && v.clock.lingered+d <= LongestLinger && !slices.ContainsFunc(v.options.all, isResume)
}

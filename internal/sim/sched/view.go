package sched

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/machine"
	"github.com/zksim/zksim/internal/sim/zksteer"
)

// fairShare is how many steps in a row the plainest schedule gives one actor.
const fairShare = 100

// view is the [View] of a run, and remembers what only choosers need.
type view struct {
	scene   judge.Scene
	world   *World
	judge   *judge.Run
	outcome *Outcome

	options  optionList
	turn     int32          // the actor of the latest step
	streak   int            // its steps in a row
	touched  network.Access // by the latest move
	lingered time.Duration  // since the run was last idle
	outage   time.Duration  // of all long faults
}

func (v *view) noteTurn(actor int32) {
	if actor != v.turn {
		v.turn, v.streak = actor, 0
	}
	v.streak++
}

// noteWait precedes a StepTime.
func (v *view) noteWait(limit time.Duration) {
	if v.options.isIdle() {
		v.lingered = 0
	} else {
		v.lingered += limit
	}
}

// describe returns a step as a choice, and its option if it is one.
func (v *view) describe(s Step) (Choice, *Option) {
	count := len(v.options.all)
	made := Choice{Step: s, At: v.Now(), Pick: -1, HadRivals: count > 1, Shape: uint32(count)<<24 ^ uint32(s.Kind)<<12}
	i := Find(v.options.all, s)
	if i < 0 {
		return made, nil
	}
	made.Pick = int32((i - v.Plainest() + count) % count)
	made.Shape ^= v.Traits(i).Shape
	made.Site = v.Site(i)
	return made, &v.options.all[i]
}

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
		return v.world.net.Traits(move)
	}
	return network.Traits{}
}

func (v *view) Site(option int) network.Site {
	if move := v.options.all[option].move; move != nil {
		return v.world.net.Site(move)
	}
	if w := v.options.all[option].wait; w != nil && w.Does != "" {
		return network.Site{Form: form.HashOf(w.Does)}
	}
	return network.Site{}
}

func (v *view) Goals() int { return v.judge.Reached() }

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

func (v *view) Now() time.Duration { return v.world.clock.Now() }

func (v *view) NextWake() (time.Duration, bool) { return v.world.fleet.NextWake() }

func (v *view) Members() int { return v.world.setting.Members }

func (v *view) Processes() int { return len(v.world.fleet.Machines()) }

func (v *view) Process(who int32) ProcessState {
	m := v.world.machine(who)
	status := m.Status()
	return ProcessState{m.Activity(), m.NameForm, status.State != machine.Booting, status.Running, status.Waiting, v.world.zk.UserOf(who).Member}
}

func (v *view) CanSuffer(s Step) bool {
	switch {
	case !v.judge.AllowsFaults(v.scene):
		return false
	case v.isLong(s) && v.outage+s.Span > LongestOutage:
		return false
	case s.Fault.NeedsEnsemble() && v.Members() == 1:
		return false
	case s.Fault == Depose && v.world.zk.Server().Inspect().Leader() != int(s.Who):
		return false
	case s.Fault == Overload && s.Who != 0:
		return false
	case s.onMember():
		return int(s.Who) < v.Members() && !v.world.faults.rivals(s)
	case int(s.Who) >= v.Processes():
		return false
	}
	m := v.world.machine(s.Who)
	status := m.Status()
	switch pauses := &v.world.pauses; {
	case status.State != machine.Up || m.Role == machine.Driver:
		return false
	case s.Fault.Pauses() && (status.Paused || pauses.isArmed(s.Who) || s.Slot > 0 && !v.HasPoints()):
		return false
	case s.Fault == Crash && v.world.faults.stopsWithinStep(s.Who):
		return false
	case s.Fault == Stall && !pauses.allowsStall(s, v.Now(), v.SessionTimeout(s)):
		return false
	case s.Fault == ClockJump && v.world.fleet.Overlay == nil, s.Fault.HitsLinks() && !v.world.hasScope(s):
		return false
	}
	// One that has returned may still be cleaning up.
	hasTraffic := func(o Option) bool { return o.move != nil && (o.Who == s.Who || o.Peer == s.Who) }
	return status.Running || s.Fault != Crash && slices.ContainsFunc(v.options.all, hasTraffic)
}

func (v *view) isLong(s Step) bool {
	return s.Fault.Lasts() && s.Span >= time.Minute && (s.onMember() || int(s.Who) < v.Processes()) && s.Span > 3*v.SessionTimeout(s)
}

// noteFault precedes one.
func (v *view) noteFault(s Step) {
	if v.isLong(s) {
		v.outage += s.Span
	}
}

func (v *view) HasPoints() bool { return v.world.fleet.Overlay != nil }

func (v *view) SessionTimeout(s Step) time.Duration {
	if s.onMember() {
		s.Who = 0
	}
	return v.world.zk.UserOf(s.Who).Timeout
}

func (v *view) Touched() network.Access { return v.touched }

func (v *view) AdminCalls() int64 { return v.world.zk.AdminCalls() }

func (v *view) ServerIsWatched() bool {
	w := v.world
	return w.counts[judge.Invariant].Load() > 0 || w.counts[judge.Condition].Load() > 0 || w.serverExposed.Load() || w.zk.AdminWatches()
}

func (v *view) ProcessesTalk() bool { return v.world.fleet.ProcessesTalk() }

func (v *view) CanLinger(d time.Duration) bool {
	isResume := func(o Option) bool { return o.Kind == StepResume }
	return !Idle(v) && d > 0 && v.lingered+d <= LongestLinger && !slices.ContainsFunc(v.options.all, isResume)
}

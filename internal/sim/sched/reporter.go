package sched

import (
	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/zksteer"
)

// reporter tells an [Observer] of a run. With none it does nothing.
type reporter struct {
	observer Observer
	scene    Scene
}

func newReporter(observer Observer, w *World, j *judge.Run) reporter {
	if observer == nil {
		return reporter{}
	}
	return reporter{observer, Scene{w, j, goruntime.OwnBubble()}}
}

func eventOf(s Step) Event {
	if s.onMember() {
		return Event{Kind: s.Kind, Process: Nobody, Member: int(s.Who), Peer: Nobody}
	}
	return Event{Kind: s.Kind, Process: int(s.Who), Member: Nobody, Peer: Nobody}
}

// chosen precedes a step. o is nil unless the step is an option.
func (r *reporter) chosen(s Step, o *Option) {
	if r.observer == nil {
		return
	}
	r.observer.Chosen()
	w, e := r.scene.world, eventOf(s)
	if s.Kind == StepTime || s.isArmed() {
		return
	}
	switch s.Kind {
	case StepFault:
		e.Text = injections[s.Fault].begins(w, s)
	case StepApply:
		e.Text = w.zk.DescribeNext(e.Member)
	case StepResume:
		e.Text, e.Starts, e.Slept, e.Callers, e.Backoff = o.wait.Name+o.wait.Does, o.Starts, o.wait.Slept, o.wait.Callers, o.wait.Backoff
	default:
		e.Peer, e.Text, e.Callers = int(o.Peer), w.net.Describe(o.move), o.move.Callers()
		if member, ok := zksteer.MemberOf(o.move); ok {
			e.Member, e.IsCall = member, s.Kind == StepRequest && w.net.Traits(o.move).IsCall
		}
		if e.IsCall {
			e.Call, e.CallText = w.net.Site(o.move).Call, zksteer.DescribeCall(o.move)
		}
		e.Text += w.zk.DescribeWait(o.move)
	}
	r.observer.Happened(r.scene, e)
}

// paused is for one that begins within a step.
func (r *reporter) paused(s Step, stack []uintptr) {
	if r.observer == nil {
		return
	}
	r.stepEnded()
	e := eventOf(s)
	e.Text, e.Callers = injections[s.Fault].begins(r.scene.world, s), stack
	r.observer.Happened(r.scene, e)
}

func (r *reporter) heals(fault Step) {
	if r.observer == nil {
		return
	}
	e := eventOf(fault)
	e.Kind, e.Text = StepTime, injections[fault.Fault].ends(fault)
	r.observer.Happened(r.scene, e)
}

func (r *reporter) timedOut(t zksteer.Timeout) {
	if r.observer == nil {
		return
	}
	e := Event{Kind: StepTime, Process: t.Machine, Member: Nobody, Peer: Nobody, Text: t.Text}
	if t.Machine == zksteer.NoMachine {
		e.Process, e.Member = Nobody, t.Member
	}
	r.observer.Happened(r.scene, e)
}

func (r *reporter) stepEnded() {
	if r.observer != nil {
		r.observer.StepEnded(r.scene)
	}
}

func (r *reporter) finished(err error) {
	if r.observer != nil {
		r.observer.Finished(r.scene, err)
	}
}

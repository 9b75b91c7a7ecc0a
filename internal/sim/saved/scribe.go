package saved

import (
	"time"

	"github.com/zksim/zksim/internal/sim/machine"
	"github.com/zksim/zksim/internal/sim/sched"
)

// Scribe is a chooser that makes a run again, and writes down its steps up to the last that is not the plainest.
type Scribe struct {
	sched.Chooser // repeats the run

	steps  []Step
	length int
	lastAt time.Duration
}

// NewScribe is for a chooser that repeats a run, whose steps are the plainest after the given one.
func NewScribe(repeater sched.Chooser, lastDeparture int) *Scribe {
	const plainTail = 30 // With an added call, the plainest steps would be others.
	return &Scribe{Chooser: repeater, length: lastDeparture + plainTail}
}

// Failure is what has been written down of a job, which fails with err.
func (s *Scribe) Failure(j sched.Job, err error) *Failure {
	f := &Failure{Header{Version: version, Error: err.Error(), Servers: j.Setting.Members, Layout: j.Setting.Layout, ExtraTime: Duration(j.Setting.ExtraTime), Seed: j.Seed}, s.steps}
	for kind, name := range quirkNames {
		if j.Quirks.MayHave(machine.QuirkKind(kind)) {
			f.Needs = append(f.Needs, name)
		}
	}
	return f
}

// Begin is for sched.Chooser.
func (s *Scribe) Begin() {
	s.Chooser.Begin()
	s.steps, s.lastAt = nil, 0
}

// Choose is for sched.Chooser.
func (s *Scribe) Choose(view sched.View) (sched.Step, bool) {
	v := view.(sched.NamedView)
	chosen, ok := s.Chooser.Choose(v)
	if !ok || v.Taken() >= s.length {
		return chosen, false
	}
	var step Step
	switch {
	case chosen.Lingers():
		step.For = Duration(chosen.Span)
	case chosen.Kind == sched.StepTime:
		return chosen, true
	case chosen.Kind == sched.StepFault:
		step = faultOf(v, chosen)
	default:
		step = stepOf(v, sched.Find(v.Options(), chosen))
	}
	step.After, s.lastAt = Duration((v.Now() - s.lastAt).Round(time.Millisecond)), v.Now()
	s.steps = append(s.steps, step)
	return chosen, true
}

func faultOf(v sched.NamedView, fault sched.Step) Step {
	step := Step{Fault: fault.Fault.String(), For: Duration(fault.Span), Form: formOf(fault.Fault, fault.Ways), While: underWay(v, fault)}
	if fault.Fault.HitsMembers() {
		step.Server = new(fault.Who)
	} else {
		step.Process = v.Name(fault.Who)
	}
	if !fault.Fault.HitsLinks() {
		step.Point = fault.Slot
		return step
	}
	for name, scope := range linksOf(v) {
		if scope == fault.Slot {
			step.Links = name
		}
	}
	return step
}

// underWay names what a fault's victim is about to do.
func underWay(v sched.NamedView, fault sched.Step) string {
	if sched.Idle(v) {
		return whileIdle
	}
	for i, o := range v.Options() {
		isHit := o.Kind != sched.StepApply && (o.Who == fault.Who || o.Peer == fault.Who)
		if fault.Fault.HitsMembers() {
			member, hasMember := v.Member(i)
			isHit = hasMember && o.Kind != sched.StepApply && int32(member) == fault.Who
		}
		if step := stepOf(v, i); isHit {
			return step.label()
		}
	}
	return ""
}

package sched

import (
	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/sim/machine"
)

// Strike is a fault that began while a call's request or reply was on its way.
type Strike struct {
	Call  form.Hash
	Fault Fault
}

// losses notes what faults have cost the processes.
type losses struct {
	strikes        []Strike
	reply, session bool
	unanswered     perProcess // calls that a server has taken
}

// perProcess has a number for each, at first zero.
type perProcess []int

func (p *perProcess) of(who int32) *int {
	for int(who) >= len(*p) {
		*p = append(*p, 0)
	}
	return &(*p)[who]
}

// note precedes a step.
func (l *losses) note(c Choice, v View) {
	switch {
	case c.Kind == StepFault:
		l.noteStrikes(c.Step, v)
	case c.Site.Call == 0:
	case c.Kind == StepRequest:
		*l.unanswered.of(c.Who)++
	default:
		*l.unanswered.of(c.Who)--
	}
}

func (l *losses) noteStrikes(fault Step, v View) {
	l.session = l.session || fault.Fault == Expire
	if fault.IsToPeer() {
		return
	}
	for i, o := range v.Options() {
		victim := o.Who
		if fault.onMember() {
			member, _ := v.Member(i)
			victim = int32(member)
		}
		if victim != fault.Who && fault.Fault != Overload {
			continue
		}
		if call := v.Site(i).Call; call != 0 {
			l.strikes = append(l.strikes, Strike{call, fault.Fault})
		}
	}
}

// settle precedes the end of a process.
func (l *losses) settle(m *machine.Machine) {
	unanswered := l.unanswered.of(m.Who)
	l.reply = l.reply || *unanswered > 0 && *unanswered > m.Activity().Unread
	*unanswered = 0
}

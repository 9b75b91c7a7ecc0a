package sched

import (
	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/sim/zksteer"
)

// Strike is a fault that began while a call's request or reply was on its way.
type Strike struct {
	Call  form.Hash
	Fault Fault
}

// losses notes what faults have cost the processes.
type losses struct{ r *run }

// note precedes a step.
func (l losses) note(c Choice) {
	r := l.r
	switch {
	case c.Kind == StepFault:
		l.noteStrikes(c.Step)
	case c.Site.Call == 0:
	case c.Kind == StepRequest:
		r.processes[c.Who].unanswered++
	default:
		r.processes[c.Who].unanswered--
	}
}

func (l losses) noteStrikes(fault Step) {
	r, v := l.r, (*view)(l.r)
	r.outcome.LostSession = r.outcome.LostSession || fault.Fault == Expire
	for i, o := range r.options.all {
		victim := o.Who
		if fault.onMember() {
			member, _ := v.Member(i)
			victim = int32(member)
		}
		if victim != fault.Who && fault.Fault != Overload {
			continue
		}
		if call := v.Site(i).Call; call != 0 {
			r.outcome.Strikes = append(r.outcome.Strikes, Strike{call, fault.Fault})
		}
	}
}

// settle precedes the end of a process.
func (l losses) settle(p *Process) {
	if p.unanswered > 0 && p.unanswered > p.machine.State().Unread {
		l.r.outcome.LostReply = true
	}
	p.unanswered = 0
}

func (l losses) noteTimeouts(timeouts []zksteer.Timeout) {
	for _, t := range timeouts {
		if t.Expired != 0 && l.r.processes[t.Machine].hasSession(t.Expired) {
			l.r.outcome.LostSession = true
		}
	}
}

package sched

import (
	"errors"
	"strconv"

	"github.com/zksim/zksim/internal/form"
	"github.com/zksim/zksim/internal/goruntime"
	"github.com/zksim/zksim/internal/zksteer"
)

// What a run notes for the account of a search: see [Outcome].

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
		if victim != fault.Who {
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

// Goal is one of a scenario's "sometimes" conditions.
type Goal struct {
	Name    string
	Reached bool
}

// goals keeps outcome.Goals.
type goals struct {
	r          *run
	conditions []func() bool
	quoted     []string // their names, for a blame
	reached    int
}

func (g *goals) add(name string, condition func() bool) {
	g.r.mu.Lock()
	defer g.r.mu.Unlock()
	g.conditions, g.r.outcome.Goals = append(g.conditions, condition), append(g.r.outcome.Goals, Goal{Name: name})
	g.quoted = append(g.quoted, strconv.Quote(name))
}

// look follows each step. It reports whether the run is to go on.
func (g *goals) look() bool {
	r := g.r
	for i := range g.conditions {
		if r.outcome.Goals[i].Reached {
			continue
		}
		holds := false
		blame := r.ask("condition", g.quoted[i], func() error {
			holds = g.conditions[i]()
			return nil
		})
		if _, unanswered := errors.AsType[goruntime.WouldBlock](blame); blame != nil && !unanswered {
			r.fail(blame)
			return false
		}
		if holds {
			r.outcome.Goals[i].Reached = true
			g.reached++
		}
	}
	return true
}

package search

import (
	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/sim/sched"
)

// footprint is what a step was seen to touch. Two steps whose footprints do
// not overlap lead to the same state in either order.
type footprint struct {
	everything bool
	shared     bool // variables, or what an invariant sees
	fault      bool // the budget
	network.Access

	// Sets of processes, as bits.
	requests uint64 // whether their requests get through
	replies  uint64 // whether their replies do
	clients  uint64 // their own state
	inboxes  uint64 // the order of messages to them
}

func (a *footprint) overlaps(b *footprint) bool {
	return a.everything || b.everything || a.shared && b.shared || a.fault && b.fault ||
		a.Ordered && (b.Ordered || b.Gap) || a.Gap && b.Ordered || a.Reads&b.Writes|a.Writes&b.Reads != 0 ||
		a.requests&b.requests|a.replies&b.replies|a.clients&b.clients|a.inboxes&b.inboxes != 0
}

// isLocal is true of a step that no other process can tell has happened.
func (a *footprint) isLocal() bool { return !a.everything && !a.shared && !a.Ordered }

func bit(who int32) uint64 { return 1 << (who % 64) }

// probe is a step's footprint as far as can be told beforehand, and the state
// to compare with afterwards.
type probe struct {
	step       sched.Step
	footprint  footprint
	processes  []sched.ProcessState
	adminCalls int64
}

func (p *probe) before(v sched.View, s sched.Step, isolated, isWatched bool) {
	p.step, p.adminCalls, p.processes = s, v.AdminCalls(), p.processes[:0]
	for who := range int32(v.Processes()) {
		p.processes = append(p.processes, v.Process(who))
	}
	own := bit(s.Who)
	f := footprint{fault: s.Kind == sched.StepFault}
	switch {
	case s.Kind == sched.StepTime || s.Fault.HitsMembers() || s.Fault == sched.Expire:
		f.everything = true
	case s.Fault == sched.Delay || s.Fault == sched.Partition:
		if s.Ways&sched.Up != 0 {
			f.requests = own
		}
		if s.Ways&sched.Down != 0 {
			f.replies = own
		}
	case s.Kind == sched.StepFault:
		f.requests, f.replies, f.clients, f.shared = own, own, own, s.Fault == sched.Crash || isWatched
	case s.Kind == sched.StepApply:
	case s.Kind == sched.StepRequest:
		f.requests, f.clients, f.inboxes = own, own, own
	case s.Kind == sched.StepReply:
		f.replies, f.clients, f.shared = own, own, !isolated
	default:
		f.clients, f.shared = own, !isolated || !v.Options()[sched.Find(v.Options(), s)].Starts
	}
	p.footprint = f
}

func (p *probe) after(v sched.View, isolated, isWatched bool) footprint {
	f := p.footprint
	f.everything = f.everything || v.Processes() != len(p.processes) || v.ProcessesTalk()
	if f.everything {
		return f
	}
	if p.step.Kind == sched.StepRequest || p.step.Kind == sched.StepApply {
		f.Access, f.shared = v.Touched(), isWatched && (v.Touched().Ordered || v.Touched().Watches)
		f.Gap = f.Gap && !isolated
	}
	if v.AdminCalls() != p.adminCalls {
		f.Access = network.FullAccess
	}
	for i := range v.Processes() {
		own, was, is := bit(int32(i)), p.processes[i], v.Process(int32(i))
		if is.Unread > was.Unread {
			f.inboxes |= own
		}
		// What a fault does to a process, and whether it can, changes with these.
		if f.clients&own != 0 && (is.Open != was.Open || is.Dials != was.Dials || !is.Running) {
			f.requests, f.replies = f.requests|own, f.replies|own
		}
	}
	return f
}

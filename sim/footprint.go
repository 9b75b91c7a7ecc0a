package sim

import (
	"github.com/zksim/zksim/zkmem"
)

// footprint is what a step was seen to touch. Two steps whose footprints do
// not overlap lead to the same state in either order.
type footprint struct {
	everything bool
	shared     bool // variables, or what an invariant sees
	fault      bool // the budget
	zkmem.Access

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
	step       step
	print      footprint
	hosts      []zkmem.HostState
	adminCalls int64
}

func (p *probe) before(r *run, s step, isolated bool) {
	p.step, p.adminCalls, p.hosts = s, r.net.AdminCalls(), p.hosts[:0]
	for _, process := range r.processes {
		p.hosts = append(p.hosts, process.host.State())
	}
	own := bit(s.who)
	f := footprint{fault: s.kind == StepFault}
	switch {
	case s.kind == StepTime || s.fault == Failover || s.fault == Expire:
		f.everything = true
	case s.fault == Delay || s.fault == Partition:
		if s.ways&up != 0 {
			f.requests = own
		}
		if s.ways&down != 0 {
			f.replies = own
		}
	case s.kind == StepFault:
		f.requests, f.replies, f.clients, f.shared = own, own, own, s.fault == Crash || r.isWatched()
	case s.kind == StepApply:
	case s.kind == StepRequest:
		f.requests, f.clients, f.inboxes = own, own, own
	case s.kind == StepReply:
		f.replies, f.clients, f.shared = own, own, !isolated
	default:
		f.clients, f.shared = own, !isolated || r.options[r.find(s)].waiter.start == nil
	}
	p.print = f
}

// isWatched is true if code may look at the server at any step.
func (r *run) isWatched() bool { return len(r.invariants) > 0 || r.serverExposed.Load() }

func (p *probe) after(r *run, isolated bool) footprint {
	f := p.print
	if f.everything = f.everything || len(r.processes) != len(p.hosts); f.everything {
		return f
	}
	if p.step.kind == StepRequest || p.step.kind == StepApply {
		f.Access, f.shared = r.touched, r.isWatched() && (r.touched.Ordered || r.touched.Watches)
		f.Gap = f.Gap && !isolated
	}
	if r.net.AdminCalls() != p.adminCalls {
		f.Access = zkmem.FullAccess
	}
	for i, process := range r.processes {
		own, was, is := bit(int32(i)), p.hosts[i], process.host.State()
		if is.Unread > was.Unread {
			f.inboxes |= own
		}
		// What a fault does to a process, and whether it can, changes with these.
		if f.clients&own != 0 && (is.Links != was.Links || is.Dialled != was.Dialled || process.goroutines == 0) {
			f.requests, f.replies = f.requests|own, f.replies|own
		}
	}
	return f
}

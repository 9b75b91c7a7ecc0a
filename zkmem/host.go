package zkmem

import (
	"context"
	"net"
	"runtime"
	"slices"

	"github.com/zksim/zksim/zkmem/internal/core"
)

// Direction is one half of a link.
type Direction uint8

// Up carries requests; Down carries replies and events.
const (
	Up Direction = iota
	Down
)

// Stall is the state of one direction of a link.
type Stall uint8

const (
	// Flowing delivers.
	Flowing Stall = iota
	// Silent holds what is sent, and a client that dials gives up.
	Silent
	// Blocked holds what is sent, and the sender too.
	Blocked
)

// Host is a machine in a simulation: its clients' links are steered together.
// It is part of the seam for schedulers; see [Steering].
type Host struct {
	st     *Steering
	index  int
	member int // the next to dial
	links  []*link
	fakes  []*fake
	serial int

	stalls  [2]Stall
	paused  bool
	overdue []*alarm
	crashed bool
}

// NewHost adds a host, which first dials the given member.
func (st *Steering) NewHost(member int) *Host {
	st.s.mu.Lock()
	defer st.s.mu.Unlock()
	h := &Host{st: st, index: len(st.hosts), member: member}
	st.hosts = append(st.hosts, h)
	return h
}

// Index counts hosts in the order they were made.
func (h *Host) Index() int { return h.index }

// Connect returns a fake on h. Its first handshake takes no move.
func (h *Host) Connect(opts ...ClientOption) *Client {
	s := h.st.s
	s.lock()
	defer s.unlock()
	f := s.newFake(h, h.member, opts)
	h.fakes = append(h.fakes, f)
	if l := f.link; l != nil {
		l.serve(0)
		f.receive(l.down.take(0))
	}
	return &Client{f, context.Background()}
}

// Dial connects a stock client to the next member in turn.
func (h *Host) Dial() (net.Conn, error) {
	s := h.st.s
	s.lock()
	defer s.unlock()
	member := h.member
	h.member = (member + 1) % s.Members()
	return s.dial(h, member)
}

// SetStall sets the state of one direction of h's links, present and future.
func (h *Host) SetStall(d Direction, stall Stall) { h.change(func() { h.stalls[d] = stall }) }

// SetPaused blocks h's links and holds back its timeouts, or ends that.
func (h *Host) SetPaused(paused bool) {
	h.change(func() {
		if h.paused = paused; !paused {
			for _, a := range h.overdue {
				h.st.s.alarms.set(a, a.at)
			}
			h.overdue = nil
		}
	})
}

func (h *Host) change(do func()) {
	h.st.s.lock()
	defer h.st.s.unlock()
	do()
	for _, l := range h.links {
		l.changed()
	}
}

// Disconnect breaks h's links, and loses what is in flight.
func (h *Host) Disconnect() {
	h.change(func() {
		for _, l := range slices.Clone(h.links) {
			l.sever()
		}
	})
}

// Expire ends the sessions that h's links have or ask for.
func (h *Host) Expire() {
	h.change(func() {
		for _, l := range slices.Clone(h.links) {
			if l.session != 0 {
				h.st.s.expire(l.session)
			}
		}
	})
}

// Crash closes h's clients with no word to the server, so their sessions are
// left to time out. From then on a fake's calls fail with zk.ErrClosing, and a
// stock client is told that its session expired and gets no other.
func (h *Host) Crash() {
	h.change(func() {
		h.crashed, h.paused, h.stalls = true, false, [2]Stall{}
		for _, f := range h.fakes {
			f.shutDown()
		}
		for _, l := range slices.Clone(h.links) {
			l.abort()
		}
	})
}

// The methods below also take a nil host, which is that of a link that nobody steers.

func (h *Host) stall(d Direction) Stall {
	if h.paused {
		return Blocked
	}
	return h.stalls[d]
}

func (h *Host) adopt(l *link) {
	h.serial++
	l.serial = h.index<<20 | h.serial
	h.links = append(h.links, l)
}

func (h *Host) newAlarm(ring func()) alarm {
	if h == nil {
		return alarm{ring: ring, at: core.Never}
	}
	h.serial += 2
	return alarm{ring: ring, at: core.Never, host: h, order: uint64(h.index+1)<<32 | uint64(h.serial)}
}

func (h *Host) batch() uint64 {
	if h == nil {
		return 0
	}
	return h.st.batch
}

func (h *Host) callers() []uintptr {
	if h == nil || !h.st.traced {
		return nil
	}
	pcs := make([]uintptr, 32)
	return pcs[:runtime.Callers(3, pcs)]
}

package zkmem

import (
	"context"
	"net"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/core"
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
	st       *Steering
	ctx      context.Context
	cancel   context.CancelFunc
	index    int
	member   int // the next to dial
	links    []*link
	fakes    []*fake
	sessions []int64
	timeout  time.Duration // of the latest session
	serial   int

	stalls  [2]Stall
	free    bool
	paused  bool
	overdue []*alarm
	crashed bool
	refused int // requests since it crashed
}

// NewHost adds a host. Hosts start on the members in turn.
func (st *Steering) NewHost() *Host {
	st.s.mu.Lock()
	defer st.s.mu.Unlock()
	h := &Host{st: st, index: len(st.hosts), member: len(st.hosts) % st.s.Members(), timeout: DefaultSessionTimeout}
	h.ctx, h.cancel = context.WithCancel(context.Background())
	st.hosts = append(st.hosts, h)
	return h
}

// Index counts hosts in the order they were made.
func (h *Host) Index() int { return h.index }

// Context ends when h crashes.
func (h *Host) Context() context.Context { return h.ctx }

// Adopt moves a fake onto h. Until then it is not steered, and costs no moves.
func (h *Host) Adopt(c *Client) {
	h.change(func() {
		f, alarms := c.f, &h.st.s.alarms
		retryAt := f.timeout.at
		alarms.clear(&f.timeout)
		f.host, f.timeout = h, h.newAlarm(f.timeout.ring)
		f.lapse.order = f.timeout.order - 1
		h.fakes = append(h.fakes, f)
		switch {
		case h.crashed:
			f.shutDown()
		case f.link == nil:
			alarms.set(&f.timeout, retryAt)
		default:
			f.link.host = h
			h.adopt(f.link)
			h.noteSession(f.link)
		}
	})
}

// Dial connects a stock client to the next member in turn.
func (h *Host) Dial() (net.Conn, error) {
	s := h.st.s
	s.lock()
	defer s.unlock()
	if h.refused > maxRefusals {
		return nil, errClosed
	}
	member := h.member
	h.member = (member + 1) % s.Members()
	return s.dial(h, member)
}

// HostState is what a scheduler may want to know of a host.
type HostState struct {
	Sessions []int64       // all that it has had, oldest first
	Timeout  time.Duration // of the latest
	Links    int           // that its clients have open
	Dialled  int           // grows with each new link
	Unread   int           // messages on their way to it
}

// State describes h now.
func (h *Host) State() HostState {
	h.st.s.mu.Lock()
	defer h.st.s.mu.Unlock()
	state := HostState{Sessions: h.sessions, Timeout: h.timeout, Dialled: h.serial}
	for _, l := range h.links {
		if state.Unread += l.down.len(); !l.clientClosed {
			state.Links++
		}
	}
	return state
}

// InFlight describes the messages on h's links, less the heartbeats.
func (h *Host) InFlight() []string {
	h.st.s.mu.Lock()
	defer h.st.s.mu.Unlock()
	var texts []string
	for _, l := range h.links {
		for d, q := range []*queue{Up: &l.up, Down: &l.down} {
			for _, m := range q.all() {
				if !m.heartbeat && !m.eof {
					texts = append(texts, m.describe(Direction(d)))
				}
			}
		}
	}
	slices.Sort(texts)
	return texts
}

func (h *Host) noteSession(l *link) {
	if s := l.conn.Session(); s != nil && !slices.Contains(h.sessions, s.ID) {
		h.sessions, h.timeout = append(h.sessions, s.ID), s.Timeout
	}
}

func (h *Host) describe(a *alarm) string {
	for _, f := range h.fakes {
		switch {
		case a == &f.lapse && f.keeper.Wanted() != nil:
			return "sends a heartbeat, for the lease that it waits for"
		case a == &f.lapse:
			return "its lease lapses"
		case a == &f.timeout && f.link == nil:
			return "tries the servers again"
		case a == &f.timeout && !f.attached:
			return "gets no answer to its handshake, and tries the next server"
		}
	}
	for _, l := range h.links {
		if st, ok := l.client.(*stream); ok && st.stuck != nil {
			return "gives up its connection, with a ping stuck in its write and its calls queued behind that"
		}
	}
	return "times out, and gives up its connection"
}

// SetFree lets h's links deliver with no moves, or ends that.
func (h *Host) SetFree(free bool) { h.change(func() { h.free = free }) }

// Afflict sets the state of each direction of h's links, present and future.
// A host that is paused has both blocked, and its timeouts held back.
func (h *Host) Afflict(stalls [2]Stall, paused bool) {
	h.change(func() {
		if h.stalls, h.paused = stalls, paused; !paused {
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
// left to time out, and their calls fail with zk.ErrClosing.
func (h *Host) Crash() {
	h.change(func() {
		h.cancel()
		h.crashed, h.paused, h.stalls = true, false, [2]Stall{}
		for _, f := range h.fakes {
			f.shutDown()
		}
		for _, l := range slices.Clone(h.links) {
			l.abort()
		}
	})
}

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

// The methods below also take a nil host, which is that of a link that nobody steers.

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

func (h *Host) caller() *Caller {
	if h == nil || h.st.identify == nil {
		return nil
	}
	return h.st.identify()
}

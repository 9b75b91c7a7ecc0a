package zkmem

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/zksim/zksim/internal/proto"
)

// MoveKind says who acts in a move.
type MoveKind uint8

const (
	// TakeRequest has the server take a request from a host.
	TakeRequest MoveKind = iota
	// TakeReply has a host take a reply, an event or the end of its connection.
	TakeReply
	// ApplyWrite has a member that is behind apply the next write.
	ApplyWrite
)

// Move is one thing that a scheduler can let happen; see [Steering]. It is
// valid until any move is taken.
type Move struct {
	Kind   MoveKind
	Host   *Host // nil for ApplyWrite
	Member int
	Slot   int // tells apart a host's moves of one kind

	link    *link
	index   int
	message *message
}

// Moves appends every move that is possible now, in a canonical order. Call it
// once a step, when every other goroutine is blocked: requests that a link gets
// between two calls have raced, and may be taken in any order.
func (st *Steering) Moves(moves []Move) []Move {
	st.s.mu.Lock()
	defer st.s.mu.Unlock()
	st.batch++
	for _, h := range st.hosts {
		for i, l := range h.links {
			if l.down.len() > 0 && l.stall(Down) == Flowing {
				moves = append(moves, Move{TakeReply, h, l.member, i, l, 0, l.down.all()[0]})
			}
			if l.up.len() > 0 && l.stall(Up) == Flowing {
				for j, m := range l.racing() {
					moves = append(moves, Move{TakeRequest, h, l.member, i<<16 | j, l, j, m})
				}
			}
		}
	}
	for member := range st.s.Members() {
		if writes, _ := st.s.cluster.Backlog(member); writes > 0 {
			moves = append(moves, Move{Kind: ApplyWrite, Member: member})
		}
	}
	return moves
}

// racing returns the requests that may come first. It sorts them, since their
// order in the queue is up to Go's scheduler.
func (l *link) racing() []*message {
	all := l.up.all()
	n := 1
	for n < len(all) && all[0].batch != 0 && all[n].batch == all[0].batch {
		n++
	}
	if n > 1 {
		slices.SortStableFunc(all[:n], func(a, b *message) int {
			if order := l.host.compare(a.req, b.req); order != 0 {
				return order
			}
			if l.host.st.tied = true; a.caller == nil || b.caller == nil {
				return 0
			}
			return cmp.Compare(a.caller.Goroutine, b.caller.Goroutine)
		})
	}
	return all[:n]
}

func (h *Host) compare(a, b proto.Request) int {
	return cmp.Or(cmp.Compare(a.Op, b.Op), cmp.Compare(h.withoutChance(a.Path), h.withoutChance(b.Path)),
		bytes.Compare(a.Data, b.Data), cmp.Compare(a.Version, b.Version), slices.CompareFunc(a.Ops, b.Ops, h.compare))
}

// withoutChance cuts out of path the random id of a protected node. An id from
// UniqueID, which starts with a session's, is the same in every run and stays.
func (h *Host) withoutChance(path string) string {
	const idLength, sessionLength = 32, 16
	before, rest, _ := strings.Cut(path, "/_c_")
	if len(rest) < idLength {
		return path
	}
	session, _ := strconv.ParseInt(rest[:sessionLength], 16, 64)
	if h.st.hostOf(session) != nil {
		return path
	}
	return before + "/_c_" + rest[idLength:]
}

// Take makes a move, and says what it touched on the server. If it is quiet, no
// goroutine has been woken.
func (st *Steering) Take(m Move) (touched Access, quiet bool) {
	s := st.s
	s.mu.Lock() // No time has passed since Moves.
	defer s.mu.Unlock()
	deliveries, awaited := s.deliveries, len(s.waiters) > 0
	switch m.Kind {
	case TakeRequest:
		_, quiet = m.link.client.(*fake) // A stock client may be blocked in its write.
		m.link.serve(m.index)
		m.link.touch()
		m.Host.noteSession(m.link)
		touched = accessOf(m.message, s.Members() > 1)
	case TakeReply:
		m.link.deliver(0)
	case ApplyWrite:
		s.cluster.ApplyNext(m.Member)
		touched = FullAccess
	}
	s.settle()
	return touched, quiet && !awaited && s.deliveries == deliveries
}

// Describe gives the message that a move delivers, or the write that it applies.
func (st *Steering) Describe(m Move) string {
	switch m.Kind {
	case ApplyWrite:
		if _, path := st.s.cluster.Backlog(m.Member); path != "" {
			return "applies the write to " + pathText(path)
		}
		return "applies a write"
	case TakeRequest:
		return m.message.describe(Up)
	}
	return m.message.describe(Down)
}

func (m *message) describe(d Direction) string {
	switch {
	case m.eof:
		return "connection closed"
	case d == Up && m.stuck:
		return "ping, which had blocked its sender"
	case d == Up:
		return requestText(&m.req)
	case m.reply.Op == proto.OpEvent:
		return "event " + replyText(&m.reply)
	}
	return fmt.Sprintf("%v: %s", m.reply.Op, replyText(&m.reply))
}

// Callers is the stack of the fake's call behind a request, if that is known.
func (m Move) Callers() []uintptr {
	if m.Kind != TakeRequest || m.message.caller == nil {
		return nil
	}
	return m.message.caller.Stack
}

// Shape tells one kind of message from another, but not by names or data,
// which may be random.
func (m Move) Shape() uint32 {
	switch {
	case m.message == nil || m.message.eof:
		return 0
	case m.Kind == TakeRequest:
		return uint32(m.message.req.Op) << 16
	}
	reply := &m.message.reply
	return uint32(reply.Op)<<16 ^ uint32(failure(reply))<<4 ^ uint32(reply.Event)
}

// IsWrite reports whether the message is a write, or the reply to one.
func (m Move) IsWrite() bool { return m.message != nil && m.message.req.Op.IsWrite() }

// IsCall reports whether the message comes of a call, and is not the client's housekeeping.
func (m Move) IsCall() bool {
	return m.message != nil && !m.message.eof && !m.message.heartbeat &&
		m.message.req.Op != proto.OpEvent && m.message.req.Op != proto.OpConnect && m.message.req.Op != proto.OpSetWatches
}

// flowSteered delivers what is not worth a move, and tells the scheduler of the rest.
func (l *link) flowSteered() {
	h := l.host
	for delivered := true; delivered; {
		delivered = false
		if i := l.unscheduled(Down, &l.down); i >= 0 {
			l.deliver(i)
			delivered = true
		} else if i := l.unscheduled(Up, &l.up); i >= 0 && h.crashed {
			l.turnAway(l.up.take(i))
			delivered = true
		} else if i >= 0 {
			l.serve(i)
			h.noteSession(l)
			delivered = true
		}
	}
	if l.up.len() > 0 && l.stall(Up) == Flowing || l.down.len() > 0 && l.stall(Down) == Flowing {
		h.st.wake()
	}
}

// unscheduled is the index of a message that goes with no move, or -1.
// Heartbeats overtake the rest, so that a race with them changes nothing.
func (l *link) unscheduled(d Direction, q *queue) int {
	if q.len() == 0 || l.stall(d) != Flowing {
		return -1
	}
	if l.host.free || l.host.crashed || d == Up && q.all()[0].eof {
		return 0
	}
	for i, m := range q.all() {
		if m.stuck {
			break
		}
		if m.heartbeat {
			return i
		}
	}
	return -1
}

// turnAway answers for the server to a stock client on a host that has
// crashed: its session has expired, and on the next every call fails.
func (l *link) turnAway(m *message) {
	l.upBytes -= m.size
	m.reply = proto.Reply{Xid: m.req.Xid, Op: m.req.Op, Err: proto.Closing}
	last := m.eof || m.req.Op == proto.OpClose
	if m.req.Op == proto.OpConnect {
		m.reply.Hello = &proto.Handshake{}
		if last = m.req.Hello.SessionID != 0; !last {
			m.reply.Hello = &proto.Handshake{SessionID: 1, Timeout: m.req.Hello.Timeout}
		}
	}
	if !m.eof {
		l.sendDown(m)
	}
	// Without a connection its calls take time, so a retry loop cannot spin.
	if l.host.refused++; last || l.host.refused > maxRefusals {
		l.closeServerEnd()
	}
}

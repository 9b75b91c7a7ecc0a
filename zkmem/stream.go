package zkmem

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/zksim/zksim/internal/lease"
	"github.com/zksim/zksim/internal/proto"
	"github.com/zksim/zksim/internal/wire"
)

// What one connection may cost.
const (
	handshakeTimeout = 10 * time.Second
	maxOutstanding   = 1000     // requests not yet taken
	maxBuffered      = 1 << 20  // bytes of those, and bytes of replies not yet read
	maxUnreadEvents  = 32 << 20 // bytes; unlike replies, events cannot be put off
	maxIdleBuffer    = 64 << 10
)

// stream is a link's end for a client that speaks the wire protocol. A pipe or
// a socket moves its bytes.
type stream struct {
	s    *Server
	link *link
	// changed is signalled, and onOutput called, when there is news for the mover.
	changed  sync.Cond
	onOutput func()

	partial  []byte // the start of a frame
	greeted  bool
	rejected bool // nothing more is read
	greeting alarm
	stuck    *message // a ping whose write has not returned

	out          []byte
	unreadEvents int
	eof          bool // nothing follows out
}

func (st *stream) open(s *Server, host *Host, member int, from netip.AddrPort) {
	st.s, st.changed.L = s, &s.mu
	st.link = s.openLink(st, host, member, from)
	if host == nil {
		st.greeting.ring = st.link.closeServerEnd
		s.alarms.set(&st.greeting, s.now+handshakeTimeout)
	}
}

// feed takes bytes from the client. A frame's buffer grows with what has come,
// not with what its length promises.
func (st *stream) feed(p []byte) {
	if len(st.partial) > 0 {
		st.partial = append(st.partial, p...)
		p = st.partial
	}
	whole := len(p)
	for len(p) >= wire.LengthSize && !st.rejected {
		size := int(int32(binary.BigEndian.Uint32(p)))
		if size < 0 || size > proto.MaxPacket {
			if text, known := st.s.fourLetterWord(string(p[:wire.LengthSize]), st.link.member); known && !st.greeted {
				st.out = append(st.out, text...)
				st.reject("")
			} else {
				st.reject("the frame's length is out of range")
			}
		} else if end := wire.LengthSize + size; len(p) >= end {
			st.frame(p[wire.LengthSize:end])
			p = p[end:]
		} else {
			break
		}
	}
	switch {
	case st.rejected || len(p) == 0:
		st.partial = nil
	case len(p) < whole || len(st.partial) == 0:
		st.partial = append(st.partial[:0], p...)
	}
}

func (st *stream) frame(frame []byte) {
	m := newMessage()
	decode := wire.DecodeRequest
	if !st.greeted {
		decode, st.greeted = wire.DecodeHandshake, true
		st.s.alarms.clear(&st.greeting)
	}
	if !decode(frame, &m.req) {
		st.reject("the frame is too short")
		return
	}
	l := st.link
	m.size, m.sent = len(frame), st.s.now
	m.heartbeat = lease.IsHeartbeat(&m.req)
	if m.req.Op != proto.OpConnect && m.req.Op != proto.OpClose && !sentInOrder(&m.req) {
		m.batch = l.host.batch()
	}
	if w := m.req.Watches; w != nil && l.host != nil { // They come in map order, and the events that catch up follow it.
		slices.Sort(w.Data)
		slices.Sort(w.Exist)
		slices.Sort(w.Child)
	}
	// Only a ping finds the buffer full. Which of several racing calls would
	// find it so is up to Go's scheduler, and a run must not depend on that.
	if m.req.Op == proto.OpPing && l.stall(Up) == Blocked {
		m.stuck, m.batch, st.stuck = true, 0, m
	}
	l.send(m)
}

// sentInOrder is true of watches that their client puts back before any call.
func sentInOrder(req *proto.Request) bool { return req.Xid == proto.SetWatchesXid }

// reject closes the connection once the requests before this point are answered.
func (st *stream) reject(why string) {
	st.rejected = true
	st.link.send(&message{eof: true})
	if why != "" && st.s.log != nil {
		st.s.log.Warn("closing connection: "+why, "from", st.link.from)
	}
}

// full is true while the mover should feed no more.
func (st *stream) full() bool {
	return !st.link.serverClosed && (st.link.up.len() >= maxOutstanding || st.link.upBytes > maxBuffered)
}

func (st *stream) congested() bool { return len(st.out) > maxBuffered }

func (st *stream) review() {
	if st.stuck != nil && !st.stuck.stuck {
		st.stuck = nil
	}
	st.changed.Broadcast()
}

func (st *stream) receive(m *message) {
	if m.eof {
		st.eof = true
		st.s.alarms.clear(&st.greeting)
	} else {
		before := len(st.out)
		st.out = wire.AppendReply(st.out, &m.reply)
		if m.reply.Op == proto.OpEvent {
			if st.unreadEvents += len(st.out) - before; st.unreadEvents > maxUnreadEvents {
				st.link.sever()
			}
		}
		m.recycle()
	}
	st.changed.Broadcast()
	if st.onOutput != nil {
		st.onOutput()
	}
}

// drained follows the mover's taking all of out. It gives a buffer to reuse.
func (st *stream) drained(spare []byte) {
	st.out, st.unreadEvents = reusable(spare), 0
	if st.link.up.len() > 0 {
		st.link.touch()
	}
}

func reusable(buffer []byte) []byte {
	if cap(buffer) > maxIdleBuffer {
		return nil
	}
	return buffer[:0]
}

// close is the client's hanging up.
func (st *stream) close() {
	st.s.alarms.clear(&st.greeting)
	st.out, st.partial, st.eof = nil, nil, true
	st.link.closeClientEnd()
	st.link.touch()
	st.changed.Broadcast()
}

package core

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/proto"
)

// The bounds of a session timeout, in ticks.
const (
	MinTimeoutTicks = 2
	MaxTimeoutTicks = 20
)

// Session outlives connections, until it is closed or goes unheard.
type Session struct {
	ID       int64
	Timeout  time.Duration
	Deadline time.Duration // meaningless while pinned

	conn   *Conn // the latest
	pinned bool
	ended  bool
	local  bool // opened in read-only mode, and unknown to the ensemble
}

// Ended reports whether the session was closed or has expired.
func (s *Session) Ended() bool { return s.ended }

// Peer takes what a server sends unasked. Of the cluster it may call only
// Session, Pin and Unpin.
type Peer interface {
	Notify(event zk.EventType, path string)
	HangUp()
}

// Conn is the server's end of a connection. Watches and identities die with it.
type Conn struct {
	peer     Peer
	member   *member
	session  *Session // nil before the handshake
	who      identity
	watches  map[watchKey]watchSlot
	notified uint64 // member.fired at its latest event
	closed   bool
}

// Session is nil until a handshake has succeeded.
func (c *Conn) Session() *Session { return c.session }

// SideDoor stands for a member that never lags or stops and checks no ACL, and
// whose writes reach every other member at once.
const SideDoor = -1

// Accept opens a connection to a member. Its first request must be OpConnect.
func (cl *Cluster) Accept(member int, from netip.Addr, peer Peer) *Conn {
	if member == SideDoor {
		return &Conn{peer: peer, member: &cl.side, who: identity{address: from, super: true}}
	}
	return &Conn{peer: peer, member: &cl.members[member], who: identity{address: from}}
}

// Drop closes c without telling its peer. The session lives on.
func (cl *Cluster) Drop(c *Conn) {
	c.closed = true
	for key := range c.watches {
		c.unwatch(key)
	}
	if c.session != nil && c.member.conns[c.session.ID] == c {
		delete(c.member.conns, c.session.ID)
	}
}

func (cl *Cluster) hangUp(c *Conn) {
	if c != nil {
		cl.Drop(c)
		c.peer.HangUp()
	}
}

func (cl *Cluster) connect(c *Conn, hello *proto.Handshake, reply *proto.Reply, now time.Duration) Outcome {
	m := c.member
	readOnly := cl.leader == noLeader && m != &cl.side
	_, applied := cl.view(m)
	if m.stopped || hello.LastZxid > applied || readOnly && (!cl.cfg.ReadOnly || !hello.ReadOnly || hello.SessionID != 0) {
		return HangUp
	}
	reply.Hello = &proto.Handshake{HasReadOnly: hello.HasReadOnly, ReadOnly: readOnly}

	s := cl.sessions[hello.SessionID]
	if hello.SessionID == 0 {
		s = cl.openSession(m, readOnly)
	} else {
		cl.hangUp(m.conns[hello.SessionID]) // Even if the password turns out wrong.
		if s == nil || !bytes.Equal(hello.Password, password(s.ID)) {
			reply.Hello.Password = make([]byte, 16)
			return AnswerAndHangUp
		}
	}
	asked := time.Duration(hello.Timeout) * time.Millisecond
	s.Timeout = min(max(asked, MinTimeoutTicks*cl.cfg.Tick), MaxTimeoutTicks*cl.cfg.Tick)
	s.conn, c.session, s.Deadline = c, s, 0
	if m.conns == nil {
		m.conns = make(map[int64]*Conn)
	}
	m.conns[s.ID] = c
	cl.touch(s, now)
	reply.Hello.SessionID, reply.Hello.Password = s.ID, password(s.ID)
	reply.Hello.Timeout = int32(s.Timeout.Milliseconds())
	return Answer
}

func (cl *Cluster) openSession(m *member, local bool) *Session {
	cl.lastSession++
	s := &Session{ID: cl.lastSession, local: local}
	if !local {
		cl.sessions[s.ID] = s
		cl.unpinned++
		cl.zxid++
		cl.catchUp(m)
	}
	return s
}

// password follows from the id alone, as on a real server. It is no secret.
func password(session int64) []byte {
	p := make([]byte, 16)
	binary.BigEndian.PutUint64(p, uint64(session)*0x9e3779b97f4a7c15)
	binary.BigEndian.PutUint64(p[8:], ^uint64(session))
	return p
}

// closeSession ends s under one zxid. The connection that asked, if any, is
// left open for the reply.
func (cl *Cluster) closeSession(s *Session, asked *Conn, now time.Duration) {
	if s.ended || s.local {
		return
	}
	cl.Pin(s)
	s.ended = true
	delete(cl.sessions, s.ID)
	if asked != nil {
		delete(asked.member.conns, s.ID)
	}
	tx, before := cl.begin(now, false)
	for _, n := range cl.tree.Ephemerals(s.ID) {
		tx.discard(n)
	}
	cl.commit(before, s)
	if asked != nil {
		cl.catchUp(asked.member)
	}
}

// Expire ends a session now, and reports whether it was alive.
func (cl *Cluster) Expire(session int64, now time.Duration) bool {
	s := cl.sessions[session]
	if s != nil {
		cl.closeSession(s, nil, now)
	}
	return s != nil
}

// Session returns a live session, or nil.
func (cl *Cluster) Session(id int64) *Session { return cl.sessions[id] }

// Sessions lists the live sessions, oldest first.
func (cl *Cluster) Sessions() []*Session {
	return slices.SortedFunc(maps.Values(cl.sessions), olderFirst)
}

func olderFirst(a, b *Session) int { return cmp.Compare(a.ID, b.ID) }

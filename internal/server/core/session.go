package core

import (
	"bytes"
	"encoding/binary"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/protocol/proto"
)

// Session outlives connections, until it is closed or goes unheard.
type Session struct {
	ID      int64
	Timeout time.Duration

	deadline time.Duration // on the leader; it does not count while pinned
	// A follower has heard from the session, and the leader may not know yet.
	heardBy *member
	heardAt time.Duration

	lastWrite int64 // the zxid of its opening, or of its latest write

	closeSize int // at least that of its ephemeral nodes
	oversized bool

	conn   *Conn // the latest
	pinned bool
	ended  bool
	local  bool // opened in read-only mode, and unknown to the ensemble
}

// Ended reports whether the session was closed or has expired.
func (s *Session) Ended() bool { return s.ended }

// Peer takes what a server sends unasked. Of the cluster it may call only
// Session, Heartbeat, Pin, Unpin and the questions of Quorum.
type Peer interface {
	Notify(event zk.EventType, path string, zxid int64)
	HangUp()
}

// Conn is the server's end of a connection. Watches and identities die with it.
type Conn struct {
	peer     Peer
	member   *member
	session  *Session // nil before the handshake
	identity identity
	watches  map[watchKey]watchSlot
	notified uint64 // member.fired at its latest event
	closed   bool
}

// Session is nil until a handshake has succeeded.
func (c *Conn) Session() *Session { return c.session }

// Certify gives c the identity of a certificate that has been verified.
func (c *Conn) Certify(subject string) { c.identity.add(principal{"x509", subject}) }

// Admitted is false while c lacks an identity that the server requires.
func (c *Conn) Admitted() bool { return c.identity.admitted() }

func (c *Conn) close() {
	c.closed = true
	for key := range c.watches {
		c.unwatch(key, anyMode)
	}
	if c.session != nil && c.member.conns[c.session.ID] == c {
		delete(c.member.conns, c.session.ID)
	}
}

// SideDoor stands for a member that never lags or stops and checks no ACL, and
// whose writes reach every other member at once.
const SideDoor = -1

// Accept opens a connection to a member. Its first request must be OpConnect.
func (cl *Cluster) Accept(member int, from netip.Addr, peer Peer) *Conn {
	if member == SideDoor {
		return &Conn{peer: peer, member: &cl.admin, identity: identity{cfg: cl.cfg, address: from, super: true, exempt: true}}
	}
	return &Conn{peer: peer, member: &cl.members[member], identity: identity{cfg: cl.cfg, address: from}}
}

// Drop closes c without telling its peer. The session lives on.
func (cl *Cluster) Drop(c *Conn) { c.close() }

func (cl *Cluster) connect(c *Conn, hello *proto.Handshake, reply *proto.Reply, now time.Duration) Outcome {
	m := c.member
	readOnly := !cl.quorum.serves(m) && m != &cl.admin
	_, applied := cl.view(m)
	mayBeReadOnly := cl.cfg.ReadOnly && hello.ReadOnly && hello.SessionID == 0
	if m.stopped || hello.LastZxid > applied || readOnly && !mayBeReadOnly {
		return HangUp
	}
	reply.Hello = &proto.Handshake{HasReadOnly: hello.HasReadOnly, ReadOnly: readOnly}

	s := cl.sessions.live[hello.SessionID]
	if s == nil && m.cutOff {
		s = m.missedEndOf(hello.SessionID)
	}
	if s != nil && m.cutOff && !m.knows(s, cl.cfg.Tick, now) {
		s = nil
	}
	if hello.SessionID == 0 {
		s = cl.openSession(m, readOnly)
	} else {
		m.hangUp(hello.SessionID) // Even if the password turns out wrong.
		if s == nil || !bytes.Equal(hello.Password, password(s.ID)) {
			reply.Hello.Password = make([]byte, 16)
			return AnswerAndHangUp
		}
	}
	s.Timeout = cl.cfg.Grant(time.Duration(hello.Timeout) * time.Millisecond)
	c.session = s
	if !m.outdated { // The real leader hears nothing of this.
		s.conn, s.deadline, s.heardBy = c, 0, nil // The new timeout may be shorter.
		cl.sessions.touch(s, now)
	}
	if m.conns == nil {
		m.conns = make(map[int64]*Conn)
	}
	m.conns[s.ID] = c
	if m.cutOff {
		m.heardSinceCut[s.ID] = now
	}
	reply.Hello.SessionID, reply.Hello.Password = s.ID, password(s.ID)
	reply.Hello.Timeout = int32(s.Timeout.Milliseconds())
	return Answer
}

func (cl *Cluster) openSession(m *member, local bool) *Session {
	cl.lastSession++
	s := &Session{ID: cl.lastSession, local: local}
	if !local {
		cl.sessions.add(s)
		cl.zxid++
		s.lastWrite = cl.zxid
		m.catchUp()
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
	cl.sessions.end(s)
	if asked != nil {
		delete(asked.member.conns, s.ID)
	}
	tx, before := cl.begin(now, false)
	for _, n := range cl.tree.Ephemerals(s.ID) {
		tx.discard(n)
	}
	cl.commit(before, s)
	if cl.Ended != nil {
		cl.Ended(s.ID, asked != nil)
	}
	if asked != nil {
		asked.member.catchUp()
	}
}

// Expire ends a session now, and reports whether it was alive.
func (cl *Cluster) Expire(session int64, now time.Duration) bool {
	s := cl.sessions.live[session]
	if s != nil {
		cl.closeSession(s, nil, now)
	}
	return s != nil
}

// Session returns a live session, or nil.
func (cl *Cluster) Session(id int64) *Session { return cl.sessions.live[id] }

// Sessions lists the live sessions, oldest first.
func (cl *Cluster) Sessions() []*Session {
	return slices.SortedFunc(maps.Values(cl.sessions.live), olderFirst)
}

// Heartbeat notes that c's member heard from its session at some time, with no
// other effect. It reports whether the member takes the session for alive.
func (cl *Cluster) Heartbeat(c *Conn, at, now time.Duration) bool {
	cl.sessions.hear(c.session, c.member, at, now)
	return !c.session.ended || c.member.cutOff
}

// Pin keeps s alive with no heartbeats, so that time can pass at no cost.
func (cl *Cluster) Pin(s *Session) { cl.sessions.pin(s) }

// Unpin lets s time out again. Its latest heartbeats must have been noted.
func (cl *Cluster) Unpin(s *Session) { cl.sessions.unpin(s) }

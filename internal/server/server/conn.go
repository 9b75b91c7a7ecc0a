package server

import (
	"iter"
	"net/netip"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/server/core"
	"github.com/zksim/zksim/internal/server/network"
)

// Conn is a link, with the server's end of it.
type Conn struct {
	network.Link
	// Divert, if set, answers every request in place of the server. It reports whether to hang up.
	Divert func(*Message) (hangUp bool)

	s       *Server
	core    *core.Conn
	member  int
	from    netip.AddrPort
	machine int   // the index of the host that it counts against, or -1
	session int64 // that it has or asks for
	siblings
	slowConn
	stalled *stalledRequest // the request that waits for a quorum
	fault   *Fault          // injected for the request that is about to be received
	surplus bool            // it is over a limit on connections

	openedAt, heardAt time.Duration
	figures           connFigures
}

// Member is the index of the member, or core.SideDoor.
func (c *Conn) Member() int { return c.member }

// Session is nil until a handshake has succeeded.
func (c *Conn) Session() *core.Session { return c.core.Session() }

// Claimed is the session that c has or asks for, or zero.
func (c *Conn) Claimed() int64 { return c.session }

// OpenedAt is when c was dialled.
func (c *Conn) OpenedAt() time.Duration { return c.openedAt }

// HeardAt is when the server last took a request.
func (c *Conn) HeardAt() time.Duration { return c.heardAt }

// Requests is how many requests were answered.
func (c *Conn) Requests() int64 { return c.figures.received }

// Request sends a client's request up the link.
func (c *Conn) Request(carrier Carrier) {
	if req := &carrier.Contents().Req; req.Op == proto.OpConnect {
		c.claim(req.Hello.SessionID)
	}
	if c.stalled != nil {
		c.s.stalled.hear(c)
	}
	if c.awaitsCommit {
		c.s.overload.hear(c)
	}
	if asked := c.s.hooks.Asked; asked != nil {
		asked(c, carrier.Contents())
	}
	c.Send(network.Up, carrier)
}

// claim files c under a session, for faults to find.
func (c *Conn) claim(session int64) {
	if session != c.session {
		c.s.conns.remove(c)
		c.session = session
		c.s.conns.add(c)
		c.CutQuietly(c.s.partitions.Of(session))
	}
}

// Screen is for network.ServerEnd.
func (c *Conn) Screen(m network.Message) {
	c.fault = &noFault
	switch {
	case c.Stalls(m):
		c.s.stalled.hold(c, m.(Carrier).Contents())
	case m == network.EOF || c.Divert != nil:
	case c.s.IsOverloaded() && c.member != core.SideDoor && c.s.overload.screen(c, m.(Carrier).Contents()):
	case c.s.injector.armed():
		c.fault = c.s.injector.screen(c, m.(Carrier).Contents())
	}
}

// Stalls reports whether m would have to wait for a quorum.
func (c *Conn) Stalls(m network.Message) bool {
	return c.s.stalled.impaired && m != network.EOF && c.s.stalled.stalls(c, &m.(Carrier).Contents().Req)
}

// IsSlow reports whether m would have to wait for a slow commit, unless it is throttled.
func (c *Conn) IsSlow(m network.Message) bool {
	return m != network.EOF && c.s.overload.CommitTime > 0 && c.s.overload.dueTime(c, m.(Carrier).Contents()) > c.s.loop.Now()
}

// Reaches reports whether what the client sends gets to the server, even if it then waits for a slow commit.
func (c *Conn) Reaches() bool {
	return !c.ServerClosed() && (c.Stall(network.Up) == network.Flowing || c.awaitsCommit && c.Carries(network.Up))
}

// HeldRequests yields those that wait at c's member, for a quorum or a slow commit. The first has arrived
// for certain, and the others if the link carries.
func (c *Conn) HeldRequests() iter.Seq[*Message] {
	return func(yield func(*Message) bool) {
		if c.stalled == nil && !c.awaitsCommit {
			return
		}
		for i, queued := range c.Queued(network.Up) {
			carrier, ok := queued.(Carrier)
			if !ok || i > 0 && !c.Carries(network.Up) || !yield(carrier.Contents()) {
				return
			}
		}
	}
}

// heldWrites leaves out heartbeats.
func (c *Conn) heldWrites() (writes []*Message) {
	if c.Session() == nil {
		return nil
	}
	for m := range c.HeldRequests() {
		if m.Req.Op == proto.OpClose || m.Req.Op.IsWrite() && !m.Background {
			writes = append(writes, m)
		}
	}
	return writes
}

// Answers reports whether a request of some kind would be answered now.
func (c *Conn) Answers(op proto.Op) bool {
	return !c.s.stalled.impaired || c.s.cluster.Quorum().Answers(c.core, op, true)
}

// Heartbeat notes a heartbeat that a fake is taken to have sent.
func (c *Conn) Heartbeat(at time.Duration) { c.s.cluster.Heartbeat(c.core, at, c.s.loop.Now()) }

// Receive is for network.ServerEnd.
func (c *Conn) Receive(carrier network.Message) {
	c.heardAt = c.s.loop.Now()
	if carrier == network.EOF {
		c.CloseServer()
		return
	}
	m := carrier.(Carrier).Contents()
	if c.Divert != nil {
		hangUp := c.Divert(m)
		c.Send(network.Down, carrier)
		if hangUp {
			c.CloseServer()
		}
		return
	}
	c.serve(carrier, m)
	c.s.waits.wake()
}

func (c *Conn) serve(carrier network.Message, m *Message) {
	s, effect := c.s, c.fault.Effect
	outcome := core.Answer
	switch {
	case m.Size > s.cfg.MaxPacket, c.surplus:
		outcome = core.HangUp
	case effect == LoseRequest || effect == ExpireSession:
		s.journal.tap(c, &m.Req, nil)
		if effect == ExpireSession {
			s.ExpireLocked(c.session)
		}
		c.Sever()
		return
	case effect == ReturnError:
		outcome = c.fault.refuse(c, m)
	case m.Background && c.core.Admitted():
		if !c.answerHeartbeat(m) {
			return
		}
	default:
		outcome = s.cluster.Handle(c.core, &m.Req, &m.Reply, s.loop.Now())
	}
	if m.Req.Op == proto.OpConnect && outcome == core.Answer && c.Session() != nil {
		c.greeted()
	}
	if outcome != core.HangUp {
		s.journal.note(c, m, s.loop.Now())
		c.Send(network.Down, carrier)
	}
	if effect == LoseReply {
		c.Sever()
	} else if outcome != core.Answer {
		c.CloseServer()
	}
}

func (c *Conn) greeted() {
	c.claim(c.Session().ID)
	if hook := c.s.hooks.Greeted; hook != nil {
		hook(c)
	}
}

// answerHeartbeat only keeps the session alive, as Heartbeat does for a fake.
// It may have overtaken an event, so it must not tell the client of a zxid.
func (c *Conn) answerHeartbeat(m *Message) (alive bool) {
	if !c.s.cluster.Heartbeat(c.core, c.s.loop.Now(), c.s.loop.Now()) {
		return false
	}
	m.Reply = proto.Reply{Xid: m.Req.Xid, Op: m.Req.Op, Path: m.Req.Path}
	switch m.Req.Op {
	case proto.OpMulti:
		m.Reply.Results = proto.FailedMulti(1, 0, proto.NoNode)
	case proto.OpExists:
		m.Reply.Err = proto.NoNode
	}
	return true
}

// Closed is for network.ServerEnd.
func (c *Conn) Closed() {
	c.s.stalled.abandon(c)
	c.s.overload.abandon(c)
	c.s.cluster.Drop(c.core)
	c.s.quota.release(c)
}

// Gone is for network.ServerEnd.
func (c *Conn) Gone() { c.s.conns.remove(c) }

// corePeer is a Conn as the core sees it.
type corePeer Conn

func (p *corePeer) Notify(event zk.EventType, path string, zxid int64) {
	c, m := (*Conn)(p), newMessage()
	m.Reply = proto.Reply{Xid: proto.EventXid, Zxid: zxid, Op: proto.OpEvent, Event: event, Path: path}
	c.s.journal.noteEvent(c)
	c.Send(network.Down, m)
}

func (p *corePeer) HangUp() { p.CloseServer() }

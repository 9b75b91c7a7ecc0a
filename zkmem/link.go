package zkmem

import (
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/core"
	"github.com/zksim/zksim/internal/proto"
)

var loopback = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// endpoint is the client's end of a link: a fake, or a stream of frames.
type endpoint interface {
	receive(*message)
	// congested is true while the server should take no more requests.
	congested() bool
	// review follows any change in what the link lets through.
	review()
}

// link is one connection: two ordered queues that can be held, broken or left
// alone. Scripted faults and the simulator steer the same links.
type link struct {
	s      *Server
	conn   *core.Conn
	client endpoint
	host   *Host // nil unless a scheduler steers it
	serial int   // among the server's links, or its host's
	member int
	from   netip.AddrPort

	session  int64
	up, down queue
	upBytes  int
	held     bool // an injected fault keeps the first request waiting
	isReady  bool // it is in s.ready

	serverClosed, clientClosed bool
	openedAt, heardAt          time.Duration
	traffic                    traffic
	lastOp                     proto.Op
	lastXid                    int32
	lastZxid                   int64
}

func (s *Server) openLink(client endpoint, host *Host, member int, from netip.AddrPort) *link {
	s.opened++
	if !from.IsValid() {
		from = netip.AddrPortFrom(loopback, uint16(1024+s.opened%60000))
	}
	l := &link{s: s, client: client, host: host, serial: s.opened, member: member, from: from, openedAt: s.now}
	l.conn = s.cluster.Accept(member, from.Addr(), l)
	s.links[0] = append(s.links[0], l)
	if host != nil {
		host.adopt(l)
	}
	return l
}

// linksOf returns a copy, so the caller may close them.
func (s *Server) linksOf(session int64) []*link {
	if session != AllSessions {
		return slices.Clone(s.links[session])
	}
	var all []*link
	for links := range maps.Values(s.links) {
		all = append(all, links...)
	}
	slices.SortFunc(all, func(a, b *link) int { return a.serial - b.serial })
	return all
}

// claim files l under a session, for faults to find.
func (l *link) claim(session int64) {
	if session != l.session {
		l.unfile()
		l.session = session
		l.s.links[session] = append(l.s.links[session], l)
	}
}

func (l *link) unfile() {
	if rest := without(l.s.links[l.session], l); len(rest) > 0 {
		l.s.links[l.session] = rest
	} else {
		delete(l.s.links, l.session)
	}
}

func without[T comparable](list []T, item T) []T {
	if i := slices.Index(list, item); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}

func (l *link) stall(d Direction) Stall {
	switch {
	case l.host != nil && l.host.stall(d) != Flowing:
		return l.host.stall(d)
	case l.s.cut[l.session], d == Up && l.held:
		return Silent
	}
	return Flowing
}

// touch has the next settle look at l.
func (l *link) touch() {
	if !l.isReady {
		l.isReady = true
		l.s.ready = append(l.s.ready, l)
	}
}

// changed follows a stall or its end.
func (l *link) changed() {
	l.touch()
	l.client.review()
}

// send is how a client hands over a request.
func (l *link) send(m *message) {
	if m.req.Op == proto.OpConnect {
		l.claim(m.req.Hello.SessionID)
	}
	if !l.serverClosed {
		l.up.push(m)
		l.upBytes += m.size
		l.touch()
	}
}

func (l *link) sendDown(m *message) {
	if !l.clientClosed {
		l.down.push(m)
		l.touch()
	}
}

// flow delivers all that may be delivered with no scheduler's say.
func (l *link) flow() {
	if l.host != nil {
		l.flowSteered()
	} else {
		l.flowFreely()
	}
	l.isReady = false
}

func (l *link) flowFreely() {
	for {
		switch {
		case l.down.len() > 0 && l.stall(Down) == Flowing:
			l.deliver(0)
		case l.up.len() > 0 && l.stall(Up) == Flowing && !l.client.congested():
			l.serve(0)
		default:
			return
		}
	}
}

// deliver has the client take the message at index i.
func (l *link) deliver(i int) {
	l.s.deliveries++
	l.client.receive(l.down.take(i))
}

// serve has the server take the request at index i.
func (l *link) serve(i int) {
	s := l.s
	fault := s.screen(l, l.up.all()[i])
	if l.held {
		return
	}
	m := l.up.take(i)
	l.upBytes -= m.size
	l.heardAt = s.now
	if m.stuck {
		m.stuck = false
		l.client.review()
	}

	outcome := core.Answer
	switch {
	case m.eof || m.size > proto.MaxPacket:
		outcome = core.HangUp
	case fault.Effect == LoseRequest:
		l.sever()
		return
	case fault.Effect == ReturnError:
		fault.refuse(l, m)
	case m.heartbeat && (l.host != nil || m.req.Op != proto.OpPing):
		if !s.cluster.Heartbeat(l.conn, s.now) {
			return
		}
		// It has no more effect than those that a fake does not send. It may
		// overtake an event, so it must not tell the client of a zxid.
		m.reply = proto.Reply{Xid: m.req.Xid, Op: m.req.Op, Path: m.req.Path}
		if m.req.Op == proto.OpMulti {
			m.reply.Results = proto.FailedMulti(1, 0, proto.NoNode)
		}
	default:
		outcome = s.cluster.Handle(l.conn, &m.req, &m.reply, s.now)
	}
	if outcome != core.HangUp {
		if m.req.Op == proto.OpConnect && outcome == core.Answer {
			l.claim(m.reply.Hello.SessionID)
		}
		s.account(l, m)
		l.sendDown(m)
	}
	if fault.Effect == LoseReply {
		l.sever()
	} else if outcome != core.Answer {
		l.closeServerEnd()
	}
	s.wakeWaiters()
}

// Notify is for the core.
func (l *link) Notify(event zk.EventType, path string) {
	m := newMessage()
	m.reply = proto.Reply{Xid: proto.EventXid, Zxid: -1, Op: proto.OpEvent, Event: event, Path: path}
	l.s.countEvent(l)
	l.sendDown(m)
}

// HangUp is for the core, which has dropped the connection already.
func (l *link) HangUp() {
	if l.serverClosed {
		return
	}
	l.serverClosed, l.held = true, false
	l.up, l.upBytes = queue{}, 0
	l.sendDown(endOfStream)
	l.client.review()
	l.forgetIfDead()
}

func (l *link) closeServerEnd() {
	l.s.cluster.Drop(l.conn)
	l.HangUp()
}

// sever breaks the link, and loses what is in flight either way.
func (l *link) sever() {
	l.down = queue{}
	if l.serverClosed {
		l.sendDown(endOfStream)
	}
	l.closeServerEnd()
}

// abort is sever, with the client told at once whatever holds the link.
func (l *link) abort() {
	l.sever()
	if !l.clientClosed {
		l.deliver(0)
	}
}

// closeClientEnd lets what was sent arrive first, unless it is held up.
func (l *link) closeClientEnd() {
	if l.clientClosed {
		return
	}
	l.clientClosed, l.down = true, queue{}
	switch {
	case l.serverClosed:
		l.forgetIfDead()
	case l.up.len() == 0 || l.stall(Up) != Flowing:
		l.closeServerEnd()
	default:
		l.send(&message{eof: true})
	}
}

func (l *link) forgetIfDead() {
	if l.serverClosed && l.clientClosed {
		l.unfile()
		if l.host != nil {
			l.host.links = without(l.host.links, l)
		}
	}
}

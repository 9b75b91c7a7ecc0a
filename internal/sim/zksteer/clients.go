package zksteer

import (
	"context"
	"net"

	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/server/fake"
	"github.com/zksim/zksim/internal/server/server"
)

// maxRefusals is how many requests may follow a crash before a process can no longer dial.
const maxRefusals = 1000

// NextMember stands for each member in turn.
const NextMember = -1

// Clients are those of one life of a process. They are steered, and end together.
type Clients struct {
	m      *Machine
	ctx    context.Context
	cancel context.CancelFunc

	fakes   []*fake.Client
	crashed bool
	refused int // requests since then
}

// NewClients needs no lock.
func (m *Machine) NewClients() *Clients {
	cs := &Clients{m: m}
	cs.ctx, cs.cancel = context.WithCancel(context.Background())
	return cs
}

// Context ends with the clients. It needs no lock.
func (cs *Clients) Context() context.Context { return cs.ctx }

// Connect returns a fake that has its session. Until Adopt it is not steered, and costs no moves.
func (cs *Clients) Connect() *fake.Client {
	c := cs.m.c
	c.loop.Lock()
	defer c.loop.Unlock()
	return fake.Connect(c.srv, cs.m.host.Index()%c.srv.Members(), fake.DefaultSessionTimeout)
}

// Adopt moves a fake onto the machine.
func (cs *Clients) Adopt(client *fake.Client) {
	m := cs.m
	m.change(func() {
		cs.fakes = append(cs.fakes, client)
		if cs.crashed {
			client.Crash()
			return
		}
		client.MoveTo(fake.Home{Host: &m.host, Context: cs.ctx, Identify: m.c.calls.Identify})
		if conn := client.Conn(); conn != nil {
			m.noteSession(conn)
		}
	})
}

// Discard ends a fake that was never adopted, and its session, at once.
func (cs *Clients) Discard(client *fake.Client) {
	session := client.SessionID()
	cs.m.change(func() {
		client.Crash()
		cs.m.c.srv.ExpireLocked(session)
	})
}

// Dial connects a client that speaks the wire protocol. If its calls race, those
// that it writes within one step may arrive in any order.
func (cs *Clients) Dial(member int, callsRace bool) (net.Conn, error) {
	m, c := cs.m, cs.m.c
	c.loop.Lock()
	defer c.loop.Unlock()
	if cs.refused > maxRefusals {
		return nil, server.ErrClosed
	}
	if member == NextMember {
		member = m.member
		m.member = c.srv.MemberAfter(member)
	}
	c.hasStock = true
	host := &m.host
	if cs.crashed {
		host = &c.limbo
	}
	frames, err := c.srv.OpenFrames(host, member)
	if err != nil {
		return nil, err
	}
	frames.OnRequest = func(request *server.Message) { markStockRequest(frames, request, callsRace) }
	if cs.crashed {
		frames.Conn.Divert = cs.turnAway
	}
	return frames.Pipe(), nil
}

// turnAway answers for the server to a stock client that could not be killed:
// its session has expired, and on the next every call fails.
func (cs *Clients) turnAway(request *server.Message) (hangUp bool) {
	req := &request.Req
	request.Reply = proto.Reply{Xid: req.Xid, Op: req.Op, Err: proto.Closing}
	last := req.Op == proto.OpClose
	if req.Op == proto.OpConnect {
		last = req.Hello.SessionID != 0
		request.Reply.Hello = &proto.Handshake{HasReadOnly: req.Hello.HasReadOnly}
	}
	if req.Op == proto.OpConnect && !last {
		request.Reply.Hello.SessionID, request.Reply.Hello.Timeout = 1, req.Hello.Timeout
	}
	cs.refused++
	return last || cs.refused > maxRefusals // Without a connection its calls take time, so a retry loop cannot spin.
}

// Crash closes the clients with no word to the server, so their sessions are left
// to time out. What is on its way to another process is lost, unless the process has exited.
func (cs *Clients) Crash(exited bool) {
	host := &cs.m.host
	cs.m.change(func() {
		cs.cancel()
		cs.crashed = true
		host.Recover()
		for _, client := range cs.fakes {
			client.Crash()
		}
		for link := range host.Dialled() {
			if !link.JoinsPeers() {
				link.Abort()
			}
		}
		host.CloseEnds(!exited)
	})
}

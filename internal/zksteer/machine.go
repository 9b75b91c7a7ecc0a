package zksteer

import (
	"context"
	"net"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/fake"
	"github.com/zksim/zksim/internal/network"
	"github.com/zksim/zksim/internal/proto"
	"github.com/zksim/zksim/internal/server"
)

// maxRefusals is how many requests a machine that has crashed may make before it can no longer dial.
const maxRefusals = 1000

// Machine is a host with its ZooKeeper clients, which are steered and fail together.
type Machine struct {
	c      *Cluster
	host   network.Host
	ctx    context.Context
	cancel context.CancelFunc

	member   int // the next to dial
	fakes    []*fake.Client
	sessions []int64
	timeout  time.Duration // of the latest session
	crashed  bool
	refused  int // requests since it crashed
}

// NewMachine adds a machine. Machines start on the members in turn.
func (c *Cluster) NewMachine() *Machine {
	c.loop.Hold()
	defer c.loop.Release()
	m := &Machine{c: c, member: len(c.machines) % c.srv.Members(), timeout: fake.DefaultSessionTimeout}
	m.ctx, m.cancel = context.WithCancel(context.Background())
	c.net.AddHost(&m.host)
	c.machines = append(c.machines, m)
	return m
}

// Host is m on the network. It needs no lock.
func (m *Machine) Host() *network.Host { return &m.host }

// Context ends when m crashes. It needs no lock.
func (m *Machine) Context() context.Context { return m.ctx }

// Connect returns a fake that has its session. Until Adopt it is not steered, and costs no moves.
func (m *Machine) Connect() *fake.Client {
	m.c.loop.Lock()
	defer m.c.loop.Unlock()
	return fake.Connect(m.c.srv, m.host.Index()%m.c.srv.Members(), fake.DefaultSessionTimeout)
}

// Adopt moves a fake onto m.
func (m *Machine) Adopt(client *fake.Client) {
	m.change(func() {
		m.fakes = append(m.fakes, client)
		if m.crashed {
			client.Crash()
			return
		}
		client.MoveTo(fake.Home{Host: &m.host, Context: m.ctx, Identify: m.c.identify})
		if conn := client.Conn(); conn != nil {
			m.noteSession(conn)
		}
	})
}

// Dial connects a stock client to the next member in turn.
func (m *Machine) Dial() (net.Conn, error) {
	c := m.c
	c.loop.Lock()
	defer c.loop.Unlock()
	if m.refused > maxRefusals {
		return nil, server.ErrClosed
	}
	member := m.member
	m.member = (member + 1) % c.srv.Members()
	frames, err := c.srv.OpenFrames(&m.host, member)
	if err != nil {
		return nil, err
	}
	frames.OnRequest = func(request *server.Message) { markStockRequest(frames, request) }
	if m.crashed {
		frames.Conn.Divert = m.turnAway
	}
	return frames.Pipe(), nil
}

// turnAway answers for the server to a stock client on a machine that has
// crashed: its session has expired, and on the next every call fails.
func (m *Machine) turnAway(request *server.Message) (hangUp bool) {
	req := &request.Req
	request.Reply = proto.Reply{Xid: req.Xid, Op: req.Op, Err: proto.Closing}
	last := req.Op == proto.OpClose
	if req.Op == proto.OpConnect {
		last = req.Hello.SessionID != 0
		request.Reply.Hello = &proto.Handshake{}
	}
	if req.Op == proto.OpConnect && !last {
		request.Reply.Hello = &proto.Handshake{SessionID: 1, Timeout: req.Hello.Timeout}
	}
	m.refused++
	return last || m.refused > maxRefusals // Without a connection its calls take time, so a retry loop cannot spin.
}

// State is what a scheduler may want to know of a machine.
type State struct {
	network.Activity
	Sessions []int64       // all that it has had, oldest first
	Timeout  time.Duration // of the latest
}

// State describes m now.
func (m *Machine) State() State {
	m.c.loop.Hold()
	defer m.c.loop.Release()
	return State{m.host.Activity(), m.sessions, m.timeout}
}

func (m *Machine) noteSession(conn *server.Conn) {
	if s := conn.Session(); s != nil && !slices.Contains(m.sessions, s.ID) {
		m.sessions, m.timeout = append(m.sessions, s.ID), s.Timeout
	}
}

func (m *Machine) change(do func()) {
	m.c.loop.Lock()
	defer m.c.loop.Unlock()
	do()
	m.host.ReviewLinks()
}

// SetUnattended lets m's links deliver with no moves, or ends that.
func (m *Machine) SetUnattended(unattended bool) {
	m.change(func() { m.c.net.SetUnattended(&m.host, unattended || m.crashed) })
}

// SetCondition stalls or pauses m, or ends that.
func (m *Machine) SetCondition(condition network.Condition) {
	m.c.loop.Lock()
	defer m.c.loop.Unlock()
	m.host.SetCondition(condition)
}

// Disconnect breaks m's links, and loses what is in flight.
func (m *Machine) Disconnect() { m.change(m.host.Disconnect) }

// Expire ends the sessions that m's links have or ask for.
func (m *Machine) Expire() {
	m.change(func() {
		for link := range m.host.Dialled() {
			if conn, ok := link.Server().(*server.Conn); ok && conn.Claimed() != 0 {
				m.c.srv.ExpireLocked(conn.Claimed())
			}
		}
	})
}

// Crash closes m's clients with no word to the server, so their sessions are
// left to time out, and their calls fail with zk.ErrClosing.
func (m *Machine) Crash() {
	m.change(func() {
		m.cancel()
		m.crashed = true
		m.c.net.SetUnattended(&m.host, true)
		m.host.Recover()
		for _, client := range m.fakes {
			client.Crash()
		}
		for link := range m.host.Dialled() {
			link.Abort()
		}
	})
}

package fake

import (
	"math"
	"net/netip"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/lease"
	"github.com/zksim/zksim/internal/client/memo"
	"github.com/zksim/zksim/internal/client/reconnect"
	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/server/core"
	"github.com/zksim/zksim/internal/server/loop"
	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/server/server"
)

// What go-zookeeper does.
const (
	retryPause   = time.Second // after a round of attempts
	closeTimeout = time.Second
)

// DefaultSessionTimeout is what a client asks for unless told otherwise.
const DefaultSessionTimeout = 10 * time.Second

// connection is the connection loop of a zkclient.Connect, as a state machine under the loop's lock.
type connection struct {
	s       *server.Server
	loop    *loop.Loop
	home    Home
	machine int
	keeper  lease.Keeper
	asked   time.Duration // the session timeout
	policy  reconnect.Policy

	link       *server.Conn // nil between attempts
	attached   bool         // the handshake on link has succeeded
	isDialLost bool         // link was opened while its host was cut off
	isSurplus  bool         // its latest link was over a limit on connections
	member     int
	password   []byte

	credentials  []proto.Request
	watches      watchChannels
	memo         memo.Memo
	unsent       callList // those that wait for a session
	pending      callList // those that wait for a reply
	hasUnwritten bool     // some of those may be
	crashed      bool
	refused      int // calls since it crashed

	heartbeats
	// timeout is whichever applies: the end of the wait for a heartbeat's
	// answer, for a handshake's, between two rounds, or in Close.
	timeout  loop.Timer
	lapse    loop.Timer
	nextBeat loop.Timer
}

func newConnection(s *server.Server, machine, member int, timeout time.Duration) *connection {
	f := &connection{s: s, loop: s.Loop(), asked: min(timeout, math.MaxInt32*time.Millisecond), machine: machine, member: member}
	f.keeper, f.policy = lease.NewKeeper(f.loop.Start()), reconnect.New(s.Members(), f.asked)
	f.timeout.Fire, f.lapse.Fire, f.nextBeat.Fire = f.timedOut, f.leaseDue, f.sendHeartbeat
	f.settleIn(Home{Host: s.Local()})
	if s.Closed() {
		f.keeper.Close()
		return f
	}
	s.AddResident(f)
	f.announce(zk.StateConnecting)
	f.attempt()
	return f
}

// settleIn puts the connection and its timers on a host.
func (f *connection) settleIn(home Home) {
	retryAt := f.timeout.At()
	f.loop.Clear(&f.timeout)
	f.loop.Clear(&f.lapse)
	f.loop.Clear(&f.nextBeat)
	f.home = home
	f.lapse = home.Host.Timer(f.lapse.Fire, f)
	f.timeout = home.Host.Timer(f.timeout.Fire, f)
	f.nextBeat = home.Host.Timer(f.nextBeat.Fire, f)
	if f.link == nil {
		f.loop.Set(&f.timeout, retryAt)
	} else {
		f.link.MoveClient(home.Host)
	}
}

// Machine is for server.Guest.
func (f *connection) Machine() int { return f.machine }

// DescribeTimer is for loop.Describer.
func (f *connection) DescribeTimer(t *loop.Timer) string {
	switch {
	case t == &f.nextBeat:
		return ""
	case t == &f.lapse && f.keeper.Wanted() != nil && !f.hears:
		return "has waited in vain for a lease"
	case t == &f.lapse && f.keeper.Wanted() != nil:
		return "sends a heartbeat, for the lease that it waits for"
	case t == &f.lapse:
		return "its lease lapses"
	case f.link == nil:
		return "tries the servers again"
	case !f.attached && f.isDialLost:
		return "gets no answer to its dial, and tries the next server"
	case !f.attached:
		return "gets no answer to its handshake, and tries the next server"
	}
	return "times out, and gives up its connection"
}

// EndPause is for server.Resident. Under a scheduler every pause takes its time.
func (f *connection) EndPause(session int64) {
	concerned := session == server.AllSessions || f.keeper.Session() == session || f.keeper.Session() == 0
	if concerned && f.link == nil && f.home.Host == f.s.Local() {
		f.loop.Set(&f.timeout, f.loop.Now())
	}
}

func (f *connection) announce(state zk.State) {
	f.keeper.Announce(state, server.Address(max(f.member, 0)))
}

func (f *connection) attempt() {
	if !f.s.Cluster().Quorum().Running(f.member) {
		f.redial()
		return
	}
	f.loop.Clear(&f.timeout)
	f.link = f.s.Open(f, f.home.Host, f.member, netip.AddrPort{})
	f.isSurplus, f.isDialLost = f.link.IsSurplus(), f.home.LosesDials && f.home.Host.IsCutFromServers()
	f.keeper.Dialling(f.loop.Now())
	f.announce(zk.StateConnected)
	f.sendOwn(proto.Request{Op: proto.OpConnect, Hello: &proto.Handshake{
		LastZxid: f.policy.LastZxid(), Timeout: int32(f.asked.Milliseconds()), SessionID: f.keeper.Session(), Password: f.password,
	}})
	f.LinkChanged()
}

// redial makes the next attempt, after a pause if every address has had its turn.
func (f *connection) redial() {
	if f.member != core.SideDoor {
		f.member = f.s.MemberAfter(f.member)
	}
	f.announce(zk.StateConnecting)
	if f.policy.Failed() {
		f.unsent.failAll(zk.ErrNoServer)
		f.loop.Set(&f.timeout, f.loop.Now()+retryPause)
	} else {
		f.attempt()
	}
}

// sendOwn sends a request that no caller waits for.
func (f *connection) sendOwn(req proto.Request) {
	m := newCall()
	m.Req, m.Sent, m.finished = req, f.loop.Now(), true
	f.link.Request(m)
}

// submit sends a call, or keeps it until there is a session.
func (f *connection) submit(m *call) {
	if f.home.Submitted != nil {
		f.home.Submitted(&m.Message)
	}
	if _, viaLeader := tripOf(m.Req.Op); viaLeader {
		m.stamp = f.keeper.Stamp(f.loop.Now())
	}
	if f.attached {
		f.send(m)
	} else {
		f.unsent.add(m)
	}
}

func (f *connection) send(m *call) {
	m.Sent = f.loop.Now()
	if f.link.ServerClosed() && f.link.Stall(network.Down) == network.Flowing { // It races with the news of that.
		m.mayBeUnwritten, f.hasUnwritten = true, true
	}
	f.pending.add(m)
	f.link.Request(m)
}

func tripOf(op proto.Op) (trip lease.Trip, viaLeader bool) {
	if op.IsWrite() {
		return lease.Commit, true
	}
	return lease.Sync, op == proto.OpSync
}

func (f *connection) hangUp() {
	if l := f.link; l != nil {
		f.attached = false
		f.LinkChanged()
		f.link = nil
		l.CloseClient()
	}
}

// lose gives up the link and tries the next member.
func (f *connection) lose(err error) {
	if f.keeper.Closed() || f.s.Closed() {
		f.ShutDown()
		return
	}
	f.hangUp()
	f.announce(zk.StateDisconnected)
	f.endHeartbeat(false)
	f.requeueUnwritten()
	f.pending.failAll(err)
	f.redial()
}

func (f *connection) timedOut() {
	if f.link == nil {
		f.attempt()
		return
	}
	if f.attached || !f.isDialLost {
		f.policy.TimedOut()
	}
	f.lose(zk.ErrConnectionClosed)
}

// stopCalls ends the leases, and only then fails the calls.
func (f *connection) stopCalls() {
	f.keeper.Close()
	f.unsent.failAll(f.closedError())
	f.pending.failAll(f.closedError())
}

func (f *connection) closedError() error {
	if f.crashed {
		return zk.ErrClosing
	}
	return zk.ErrConnectionClosed
}

// ShutDown closes the client with no word to the server.
func (f *connection) ShutDown() {
	f.stopCalls()
	f.watches.invalidate(zk.ErrClosing)
	f.hangUp()
	f.loop.Clear(&f.timeout)
	f.loop.Clear(&f.lapse)
	f.loop.Clear(&f.nextBeat)
	f.s.RemoveResident(f)
}

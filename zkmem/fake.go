package zkmem

import (
	"math"
	"net/netip"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/core"
	"github.com/zksim/zksim/internal/lease"
	"github.com/zksim/zksim/internal/memo"
	"github.com/zksim/zksim/internal/proto"
	"github.com/zksim/zksim/internal/watch"
)

// What go-zookeeper does.
const (
	retryPause   = time.Second // after a round of attempts
	closeTimeout = time.Second
)

// fake is the connection loop of a zkclient.Connect, as a state machine under the server's lock.
type fake struct {
	s        *Server
	host     *Host // nil until one adopts it
	keeper   lease.Keeper
	asked    time.Duration // the session timeout
	expected time.Duration // the same as granted, or before that a guess

	link     *link // nil between attempts
	attached bool  // the handshake on link has succeeded
	member   int
	failures int  // addresses given up since the last handshake or pause
	paused   bool // a whole round has failed since the last handshake or probe
	password []byte
	lastZxid int64

	credentials []proto.Request
	watches     fakeWatches
	memo        memo.Memo
	unsent      []*message // calls that wait for a session
	pending     []*message // calls that wait for a reply
	refused     int        // calls since its host crashed

	pulse
	// timeout is whichever applies: the end of the wait for a heartbeat's
	// answer, for a handshake's, between two rounds, or in Close.
	timeout alarm
	lapse   alarm
}

func (s *Server) newFake(member int, opts []ClientOption) *fake {
	cfg := clientConfig{timeout: DefaultSessionTimeout, member: member}
	for _, opt := range opts {
		opt(&cfg)
	}
	if cfg.placed {
		s.Member(cfg.member) // It panics if there is none.
	}
	f := &fake{s: s, asked: min(cfg.timeout, math.MaxInt32*time.Millisecond), member: cfg.member}
	f.keeper, f.expected = lease.NewKeeper(s.start), lease.LikelyTimeout(f.asked)
	f.timeout = alarm{ring: f.timedOut, at: core.Never, order: uint64(2*s.opened + 2)}
	f.lapse = alarm{ring: f.leaseDue, at: core.Never, order: f.timeout.order - 1} // A pause does not stop the clock.
	if s.closed {
		f.keeper.Close()
		return f
	}
	s.fakes[f] = struct{}{}
	f.dial()
	return f
}

func (f *fake) announce(state zk.State) { f.keeper.Announce(state, memberAddress(max(f.member, 0))) }

// dial makes the next attempt, after a pause if every address has had its turn.
func (f *fake) dial() {
	f.announce(zk.StateConnecting)
	if f.failures >= f.s.addresses() {
		f.failures, f.paused = 0, true
		f.failAll(&f.unsent, zk.ErrNoServer)
		f.s.alarms.set(&f.timeout, f.s.now+retryPause)
	} else {
		f.attempt()
	}
}

func (f *fake) attempt() {
	if !f.s.cluster.Running(f.member) {
		f.redial()
		return
	}
	f.s.alarms.clear(&f.timeout)
	f.link = f.s.openLink(f, f.host, f.member, netip.AddrPort{})
	f.keeper.Dialling(f.s.now)
	f.announce(zk.StateConnected)
	f.sendOwn(proto.Request{Op: proto.OpConnect, Hello: &proto.Handshake{
		LastZxid: f.lastZxid, Timeout: int32(f.asked.Milliseconds()), SessionID: f.keeper.Session(), Password: f.password,
	}})
	f.review()
}

func (f *fake) redial() {
	f.failures++
	if f.member != core.SideDoor {
		f.member = (f.member + 1) % f.s.Members()
	}
	f.dial()
}

// sendOwn sends a request that no caller waits for.
func (f *fake) sendOwn(req proto.Request) {
	m := newMessage()
	m.req, m.sent, m.finished = req, f.s.now, true
	f.link.send(m)
}

// submit sends a call, or keeps it until there is a session.
func (f *fake) submit(m *message) {
	if _, viaLeader := tripOf(m.req.Op); viaLeader {
		m.stamp = f.keeper.Stamp(f.s.now)
	}
	if f.attached {
		f.send(m)
	} else {
		f.unsent = append(f.unsent, m)
	}
}

func (f *fake) send(m *message) {
	m.sent = f.s.now
	f.pending = append(f.pending, m)
	f.link.send(m)
}

func tripOf(op proto.Op) (trip lease.Trip, viaLeader bool) {
	if op.IsWrite() {
		return lease.Commit, true
	}
	return lease.Sync, op == proto.OpSync
}

func (f *fake) congested() bool { return false }

func (f *fake) receive(m *message) {
	if m.reply.Op != proto.OpEvent {
		f.heardAt = f.s.now
	}
	switch {
	case m.eof:
		f.hungUpOn()
		return
	case m.reply.Op == proto.OpEvent:
		f.watches.notify(m.reply.Event, m.reply.Path)
		m.recycle()
	case m.reply.Op == proto.OpConnect:
		f.greeted(m.reply.Hello)
		m.recycle()
	case m.reply.Op == proto.OpClose:
		f.shutDown()
	case m.reply.Op == proto.OpAuth && m.finished && m.err == nil && m.reply.Err != proto.OK:
		f.lose(zk.ErrConnectionClosed) // Credentials that were sent again have been refused.
	case m.reply.Op == proto.OpSetWatches && m.reply.Err != proto.OK:
		f.lose(zk.ErrConnectionClosed)
	default:
		f.answered(m)
	}
	if !f.hears {
		f.review()
	}
}

// hungUpOn takes the session to have expired if the server has lost its data. The
// real client finds that out through a session of its own, once after each pause.
func (f *fake) hungUpOn() {
	if f.paused && !f.s.closed && f.member != core.SideDoor {
		latest, serves := f.s.cluster.Probe(f.member)
		f.paused = !serves
		if serves && latest < f.lastZxid {
			f.greeted(&proto.Handshake{})
			return
		}
	}
	f.lose(zk.ErrConnectionClosed)
}

func (f *fake) greeted(hello *proto.Handshake) {
	f.keeper.SetSession(hello.SessionID)
	f.password, f.failures, f.paused = hello.Password, 0, false
	if hello.SessionID == 0 {
		f.lastZxid = 0
		f.watchLease()
		f.announce(zk.StateExpired)
		f.watches.invalidate(zk.ErrSessionExpired)
		f.lose(zk.ErrSessionExpired)
		return
	}
	f.asked = time.Duration(hello.Timeout) * time.Millisecond
	f.expected = f.asked
	f.keeper.SetTimeout(f.asked)
	f.keeper.Greeted(hello.SessionID, f.s.now)
	f.attached, f.attachedAt = true, f.s.now
	f.announce(zk.StateHasSession)

	for _, req := range slices.Concat(f.credentials, watch.Restore(f.watches, f.lastZxid)) {
		f.sendOwn(req)
	}
	for _, m := range f.unsent {
		f.send(m)
	}
	f.unsent = nil
}

func (f *fake) answered(m *message) {
	if m.req.Op != proto.OpSetWatches { // More of them may be to come.
		f.lastZxid = max(f.lastZxid, m.reply.Zxid)
	}
	if m.req.Watch {
		m.watch = f.watches.add(&m.req, m.reply.Err)
	}
	if trip, viaLeader := tripOf(m.req.Op); viaLeader && failure(&m.reply) == proto.OK {
		f.keeper.Answered(trip, m.stamp, f.s.now)
		f.watchLease()
	}
	if !m.finished {
		if m.req.Op == proto.OpAuth && m.reply.Err == proto.OK {
			f.credentials = append(f.credentials, m.req)
			f.keeper.SetIdentified()
		}
		f.pending = without(f.pending, m)
		m.finish(nil)
	}
}

func (f *fake) failAll(calls *[]*message, err error) {
	for _, m := range *calls {
		m.finish(err)
	}
	*calls = nil
}

func (f *fake) hangUp() {
	if l := f.link; l != nil {
		f.attached = false
		f.review()
		f.link = nil
		l.closeClientEnd()
	}
}

// lose gives up the link and tries the next member.
func (f *fake) lose(err error) {
	if f.keeper.Closed() || f.s.closed {
		f.shutDown()
		return
	}
	f.hangUp()
	f.announce(zk.StateDisconnected)
	f.failAll(&f.pending, err)
	f.redial()
}

func (f *fake) timedOut() {
	if f.link == nil {
		f.attempt()
	} else {
		f.lose(zk.ErrConnectionClosed)
	}
}

// stopCalls ends the leases, and only then fails the calls.
func (f *fake) stopCalls() {
	f.keeper.Close()
	f.failAll(&f.unsent, f.closedError())
	f.failAll(&f.pending, f.closedError())
}

func (f *fake) closedError() error {
	if f.host != nil && f.host.crashed {
		return zk.ErrClosing
	}
	return zk.ErrConnectionClosed
}

// shutDown closes the client with no word to the server.
func (f *fake) shutDown() {
	f.stopCalls()
	f.watches.invalidate(zk.ErrClosing)
	f.hangUp()
	f.s.alarms.clear(&f.timeout)
	f.s.alarms.clear(&f.lapse)
	delete(f.s.fakes, f)
}

package fake

import (
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/watch"
	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/server/core"
	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/server/server"
)

// Congested is for network.ClientEnd.
func (*connection) Congested() bool { return false }

// Receive is for network.ClientEnd.
func (f *connection) Receive(message network.Message) {
	switch m := message.(type) {
	case *call:
		f.replied(m)
	case *server.Message:
		f.watches.notify(m.Reply.Event, m.Reply.Path)
		m.Recycle()
	default:
		f.heardAt = f.loop.Now()
		f.hungUpOn()
		return
	}
	if !f.hears {
		f.LinkChanged()
	}
}

func (f *connection) replied(m *call) {
	f.heardAt = f.loop.Now()
	switch op := m.Reply.Op; {
	case m.Background:
		f.endHeartbeat(m.Reply.Err == proto.OK || m.Reply.Err == proto.NoNode)
	case op == proto.OpConnect:
		f.greeted(m.Reply.Hello)
		m.recycle()
	case op == proto.OpClose:
		f.ShutDown()
	case op == proto.OpAuth && m.finished && m.err == nil && m.Reply.Err != proto.OK:
		f.lose(zk.ErrConnectionClosed) // Credentials that were sent again have been refused.
	case op == proto.OpSetWatches && m.Reply.Err != proto.OK:
		f.policy.Refused()
		f.lose(zk.ErrConnectionClosed)
	default:
		f.answered(m)
	}
}

// hungUpOn takes the session to have expired if the server has lost its data. The real
// client asks a majority, through sessions of its own. Here all members have one history.
func (f *connection) hungUpOn() {
	if f.policy.SuspectsLostData() && !f.s.Closed() && f.member != core.SideDoor {
		latest, serves := f.s.Cluster().Probe(f.member)
		lostData := serves && latest < f.policy.LastZxid()
		if serves {
			f.policy.Concluded(lostData)
		}
		if lostData {
			f.greeted(&proto.Handshake{})
			return
		}
	}
	f.lose(zk.ErrConnectionClosed)
}

func (f *connection) greeted(hello *proto.Handshake) {
	f.keeper.SetSession(hello.SessionID)
	f.policy.Greeted(hello, f.loop.Now()-f.link.OpenedAt())
	f.password = hello.Password
	if hello.SessionID == 0 {
		f.watchLease()
		f.announce(zk.StateExpired)
		f.watches.invalidate(zk.ErrSessionExpired)
		f.lose(zk.ErrSessionExpired)
		return
	}
	f.asked = time.Duration(hello.Timeout) * time.Millisecond
	f.keeper.SetTimeout(f.asked)
	f.keeper.Greeted(hello.SessionID, f.loop.Now())
	f.attached, f.attachedAt = true, f.loop.Now()
	f.announce(zk.StateHasSession)

	for _, req := range slices.Concat(f.credentials, watch.Restore(f.watches, f.policy.LastZxid())) {
		f.sendOwn(req)
	}
	for m := f.unsent.first; m != nil; m = f.unsent.first {
		f.unsent.remove(m)
		f.send(m)
	}
}

func (f *connection) answered(m *call) {
	if m.Req.Op != proto.OpSetWatches { // More of them may be to come.
		f.policy.Saw(m.Reply.Zxid)
	}
	if m.Req.Watch {
		m.watch = f.watches.add(&m.Req, m.Reply.Err)
	}
	if trip, viaLeader := tripOf(m.Req.Op); viaLeader && m.Reply.Failure() == proto.OK {
		f.keeper.Answered(trip, m.stamp, f.loop.Now())
		f.noteAnswer(trip, m.stamp.Sent)
		f.watchLease()
	}
	if !m.finished {
		if m.Req.Op == proto.OpAuth && m.Reply.Err == proto.OK {
			f.credentials = append(f.credentials, m.Req)
			f.keeper.SetIdentified()
		}
		m.finish(nil)
	}
}

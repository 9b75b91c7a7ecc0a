package core

import (
	"net/netip"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/protocol/proto"
)

// roamer is a session that goes from member to member, and has heard of no zxid.
type roamer struct {
	cl    *Cluster
	conn  *Conn
	hello proto.Handshake
}

func (r *roamer) send(req proto.Request) (reply proto.Reply) {
	r.cl.Handle(r.conn, &req, &reply, 0)
	return reply
}

func (r *roamer) moveTo(member int) {
	r.conn = r.cl.Accept(member, netip.IPv4Unspecified(), deaf{})
	r.hello = *r.send(proto.Request{Op: proto.OpConnect, Hello: &r.hello}).Hello
}

func (r *roamer) create(path string) {
	r.send(proto.Request{Op: proto.OpCreate, Path: path, ACL: openACL})
}

func (r *roamer) sees(path string) bool {
	return r.send(proto.Request{Op: proto.OpExists, Path: path}).Err == proto.OK
}

func TestOnlyALeaderWaitsForTheWritesOfAResumedSession(t *testing.T) {
	const leader, origin, follower = 0, 1, 2
	for _, member := range []int{leader, follower} {
		cl := New(&Config{Start: time.Unix(1e9, 0), Tick: tick, Members: 3})
		cl.SetLag(member, true)
		own, other := &roamer{cl: cl}, &roamer{cl: cl}
		own.moveTo(origin)
		other.moveTo(origin)
		own.create("/own")
		other.create("/later")
		own.moveTo(member)
		if sees := own.sees("/own"); sees != (member == leader) {
			t.Errorf("member %d shows the session its own write: %v", member, sees)
		}
		if own.sees("/later") {
			t.Errorf("member %d has caught up beyond the session's own write", member)
		}
	}
}

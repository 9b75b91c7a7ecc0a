package server

import (
	"slices"

	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/server/network"
)

// stalledRequests are those that wait for their member to be in touch with a quorum.
type stalledRequests struct {
	s        *Server
	impaired bool // the quorum has changed, and may not be whole
	// orphans are writes whose connections closed while they waited.
	orphans []stalledRequest
	// abandoned are their connections. A deposed leader goes on waiting for a write that is no longer among the orphans.
	abandoned []*Conn
	survive   bool // the next leader is to commit the orphans of this one
}

// stalledRequest is one, with the leader and the epoch under which it began to wait.
type stalledRequest struct {
	conn   *Conn
	req    proto.Request
	leader int
	epoch  int64
}

// stalls reports whether req, which is next on c, has to wait. All behind it then does too.
func (st *stalledRequests) stalls(c *Conn, req *proto.Request) bool {
	if c.Divert != nil {
		return false
	}
	resumes := req.Op == proto.OpConnect && req.Hello.SessionID != 0
	return !st.s.cluster.Quorum().Answers(c.core, req.Op, resumes) || st.followsOwnWrite(c)
}

// followsOwnWrite reports whether c's member still holds a write from an earlier connection of its session.
func (st *stalledRequests) followsOwnWrite(c *Conn) bool {
	return slices.ContainsFunc(st.abandoned, func(earlier *Conn) bool {
		return earlier.Session() == c.Session() && earlier.member == c.member
	})
}

func (st *stalledRequests) hold(c *Conn, m *Message) {
	c.stalled = &stalledRequest{c, m.Req, st.s.cluster.Quorum().Leader(), st.s.cluster.Quorum().Epoch()}
	st.hear(c)
	c.Hold(true)
}

// hear is for a connection whose requests wait. They touch its session all the same, as its pings do.
func (st *stalledRequests) hear(c *Conn) {
	if st.impaired && c.Session() != nil && c.Carries(network.Up) && !c.Answers(proto.OpMulti) {
		c.Heartbeat(st.s.loop.Now())
	}
}

// abandon keeps, of a connection that closes, the writes that had reached its member.
func (st *stalledRequests) abandon(c *Conn) {
	st.hear(c)
	if c.stalled == nil || c.stalled.leader < 0 {
		c.stalled = nil
		return
	}
	for _, m := range c.heldWrites() {
		orphan := *c.stalled
		orphan.req = m.Req
		st.orphans, st.abandoned = append(st.orphans, orphan), append(st.abandoned, c)
	}
	c.stalled = nil
}

// review follows whatever may have changed the quorum. It commits, keeps or drops each orphan,
// and releases the connections that need wait no longer.
func (st *stalledRequests) review() {
	if !st.impaired {
		return
	}
	s, quorum := st.s, st.s.cluster.Quorum()
	orphans := st.orphans
	st.orphans = nil
	for _, o := range orphans {
		member := o.conn.member
		serves, _ := quorum.Serves(member)
		switch sameEpoch := o.epoch == quorum.Epoch(); {
		case !quorum.Commits() && (serves || quorum.Leader() < 0), sameEpoch && serves && quorum.IsCutOff(member):
			st.orphans = append(st.orphans, o) // It may still be committed.
		case sameEpoch && serves, !sameEpoch && st.survive && member == o.leader && quorum.Commits():
			s.cluster.WriteLate(o.conn.core, &o.req, s.loop.Now())
		}
	}
	st.abandoned = slices.DeleteFunc(st.abandoned, func(c *Conn) bool { return c.Answers(proto.OpMulti) })
	for _, c := range s.conns.of(AllSessions) {
		if c.stalled != nil && !st.stalls(c, &c.stalled.req) {
			c.stalled = nil
			c.Hold(false)
		}
		c.Client().LinkChanged()
	}
	st.impaired = !quorum.IsWhole()
}

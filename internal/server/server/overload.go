package server

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/server/loop"
	"github.com/zksim/zksim/internal/server/network"
)

// Overload is zkmem.Overload.
type Overload struct {
	Throttled  float64
	CommitTime time.Duration
}

// Validate names what is out of range.
func (o Overload) Validate() error {
	const longestCommit = 24 * time.Hour
	switch {
	case !(o.Throttled >= 0 && o.Throttled <= 1):
		return fmt.Errorf("the share of requests to throttle must be from 0 to 1, not %v", o.Throttled)
	case o.CommitTime < 0 || o.CommitTime > longestCommit:
		return fmt.Errorf("the time that a commit takes must be from zero to a day, not %v", o.CommitTime)
	}
	return nil
}

// SetOverload applies to all members, until the next call. It takes the lock.
func (s *Server) SetOverload(o Overload) {
	s.loop.Lock()
	defer s.loop.Unlock()
	s.overload.set(o)
}

// IsOverloaded reports whether any request may be throttled or slow.
func (s *Server) IsOverloaded() bool { return s.overload.Overload != Overload{} }

// overload turns requests away, and keeps those that go through the leader waiting.
type overload struct {
	Overload
	s     *Server
	since time.Duration
	// abandoned are writes whose connections closed while they waited. They commit all the same.
	abandoned []slowWrite
	commit    loop.Timer // for the first of them
}

type slowWrite struct {
	conn  *Conn
	req   proto.Request
	due   time.Duration
	epoch int64 // the next leader drops it
}

// slowConn is a connection's part of an overload.
type slowConn struct {
	awaitsCommit bool
	committed    loop.Timer
	draws        [2]uint64 // so far, for calls and for heartbeats
}

var throttle = Fault{Effect: ReturnError, Err: proto.Throttled.Err()}

func (o *overload) set(to Overload) {
	o.Overload, o.since = to, o.s.loop.Now()
	o.commitAbandoned(loop.Never)
	for _, c := range o.s.conns.of(AllSessions) {
		if c.awaitsCommit {
			o.release(c) // It is screened again.
		}
		c.Client().LinkChanged()
	}
}

// screen reports whether it has dealt with m, by having it throttled or by holding c.
func (o *overload) screen(c *Conn, m *Message) bool {
	if !m.admitted && o.throttles(c, m) {
		c.fault = &throttle
		return true
	}
	m.admitted = true
	due := o.dueTime(c, m)
	isOnLeader := c.member == o.s.cluster.Quorum().Leader()
	for _, earlier := range o.abandoned { // A member keeps a session's order across connections, and a leader across members.
		if earlier.conn.Session() == c.Session() && (earlier.conn.member == c.member || isOnLeader) {
			due = max(due, earlier.due)
		}
	}
	if due <= o.s.loop.Now() {
		return false
	}
	c.awaitsCommit = true
	c.committed = loop.Timer{Fire: func() { o.release(c) }, Order: c.Serial()}
	o.s.loop.Set(&c.committed, due)
	c.Hold(true)
	o.hear(c)
	return true
}

// throttles draws by the connection's own count, so that a simulation repeats.
func (o *overload) throttles(c *Conn, m *Message) bool {
	switch m.Req.Op {
	case proto.OpPing, proto.OpConnect, proto.OpClose, proto.OpAuth, proto.OpSASL: // As in Request.isThrottlable.
		return false
	}
	kind := uint64(0)
	if m.Background {
		kind = 1
	}
	c.draws[kind]++
	const bits = 53
	draw := rand.NewPCG(c.Serial(), c.draws[kind]<<1|kind).Uint64() >> (64 - bits)
	return float64(draw) < o.Throttled*(1<<bits)
}

// dueTime is when m can be answered. Writes are logged together, so each waits from its own arrival.
// A Sync waits for the writes of others, except on an ensemble's leader.
func (o *overload) dueTime(c *Conn, m *Message) time.Duration {
	req := &m.Req
	isSlow := req.Op.TakesZxid() || req.Op == proto.OpConnect && req.Hello.SessionID == 0
	if req.Op == proto.OpSync {
		isSlow = o.s.Members() == 1 || o.s.cluster.Quorum().Leader() != c.member
	}
	if !isSlow {
		return 0
	}
	return min(max(m.Sent, o.since), o.s.loop.Now()) + o.CommitTime
}

func (o *overload) release(c *Conn) {
	c.awaitsCommit = false
	o.s.loop.Clear(&c.committed)
	c.Hold(false)
}

// hear is for a connection whose requests wait. They touch its session all the same.
func (o *overload) hear(c *Conn) {
	if c.Session() != nil && c.Carries(network.Up) {
		c.Heartbeat(o.s.loop.Now())
	}
}

// abandon keeps, of a connection that closes, the writes that had reached its member.
func (o *overload) abandon(c *Conn) {
	if !c.awaitsCommit {
		return
	}
	writes := c.heldWrites()
	c.awaitsCommit = false
	o.s.loop.Clear(&c.committed)
	for _, m := range writes {
		o.abandoned = append(o.abandoned, slowWrite{c, m.Req, o.dueTime(c, m), o.s.cluster.Quorum().Epoch()})
	}
	o.commitAbandoned(-1)
}

// dropAbandoned follows a member's stop.
func (o *overload) dropAbandoned(member int) {
	o.abandoned = slices.DeleteFunc(o.abandoned, func(w slowWrite) bool { return w.conn.member == member })
}

// commitAbandoned commits those that are due by the given time, and waits for the rest.
func (o *overload) commitAbandoned(by time.Duration) {
	writes, next, quorum := o.abandoned, loop.Never, o.s.cluster.Quorum()
	o.abandoned = nil
	for _, w := range writes {
		switch {
		case w.due > by:
			o.abandoned, next = append(o.abandoned, w), min(next, w.due)
		case w.epoch == quorum.Epoch() && quorum.Commits() && !quorum.IsCutOff(w.conn.member):
			o.s.cluster.WriteLate(w.conn.core, &w.req, o.s.loop.Now())
		}
	}
	o.commit.Fire = func() { o.commitAbandoned(o.s.loop.Now()) }
	o.s.loop.Set(&o.commit, next)
}

// Package core is ZooKeeper's rules, written once: a state machine with no
// goroutine, lock, clock or socket. It is handed a request and the time, and
// gives back a reply and events. Times are durations since Config.Start.
//
// The core keeps the byte slices it is given and hands out its own. Callers
// copy them at the edge.
package core

import (
	"time"

	"github.com/zksim/zksim/internal/protocol/proto"
)

// Cluster is one server, or an ensemble as its clients see it.
type Cluster struct {
	// Harmed is told of what a client has done that a real cluster would not survive.
	Harmed func(error)
	// Changed, if not nil, is told of each node that is created, set or deleted.
	Changed func(path string)
	// Wrote, if not nil, is told of each write, whether or not it has succeeded.
	Wrote func(session int64, req *proto.Request, reply *proto.Reply)
	// Ended, if not nil, is told of the end of each session, and whether its client has asked for that.
	Ended func(session int64, wasAsked bool)

	cfg     *Config
	tree    *Tree // with every write applied
	zxid    int64
	tx      txn
	commits int

	members []member
	quorum  Quorum
	admin   member // serves the SideDoor

	sessions    sessionTracker
	lastSession int64 // the latest id given out
	reaper      reaper
}

// New returns a cluster that is serving a fresh tree. It keeps cfg, which must not change.
func New(cfg *Config) *Cluster {
	cl := &Cluster{
		Harmed: func(error) {}, cfg: cfg, tree: NewTree(), members: make([]member, cfg.Members),
		sessions:    newSessionTracker(cfg.Tick),
		lastSession: 1<<56 | (cfg.Start.UnixMilli()&(1<<40-1))<<16,
	}
	cl.quorum = Quorum{cl: cl, steady: true, leader: cfg.FirstLeader, lastLeader: cfg.FirstLeader, electedAt: Never, electionTime: cfg.ElectionTime}
	cl.members[cfg.FirstLeader].leads, cl.admin.leads, cl.admin.reportsUntil = true, true, Never
	for i := range cl.members {
		cl.members[i].reportsUntil = Never
	}
	cl.reaper = reaper{cfg: cfg, earliest: Never}
	cl.tx.noTTL = cfg.NoTTL
	if cfg.Members > 1 {
		cl.zxid = 1 << 32
		cl.publishConfig()
	}
	return cl
}

// Config returns the configuration.
func (cl *Cluster) Config() Config { return *cl.cfg }

// Tree is the tree with every write applied. It is for reading only.
func (cl *Cluster) Tree() *Tree { return cl.tree }

// Zxid is that of the latest write.
func (cl *Cluster) Zxid() int64 { return cl.zxid }

// Commits counts the writes that have succeeded.
func (cl *Cluster) Commits() int { return cl.commits }

// Probe has a member catch up, as opening a session would, and returns its zxid.
func (cl *Cluster) Probe(member int) (zxid int64, serves bool) {
	if !cl.quorum.Commits() || !cl.members[member].inTouch() {
		return 0, false
	}
	cl.members[member].catchUp()
	return cl.zxid, true
}

// Outcome is what becomes of the connection after a request.
type Outcome uint8

// After either hang-up the caller must Drop the connection.
const (
	Answer Outcome = iota
	AnswerAndHangUp
	HangUp
)

// Handle serves req and fills in reply, which must be zero. The events that
// req causes have gone to their peers by then, as they precede the reply.
func (cl *Cluster) Handle(c *Conn, req *proto.Request, reply *proto.Reply, now time.Duration) Outcome {
	reply.Xid, reply.Op = req.Xid, req.Op
	switch {
	case req.Op == proto.OpConnect:
		return cl.connect(c, req.Hello, reply, now)
	case req.Op == proto.OpAuth:
		return c.identity.authenticate(req, reply)
	case req.Op == proto.OpSASL:
		return c.identity.negotiate(req, reply)
	case !c.Admitted():
		reply.Err = proto.AuthRequired
		return AnswerAndHangUp
	}
	ordered := req.Op.TakesZxid()
	if moved := c.session.conn != c; moved && (ordered || c.member.leads && !c.member.outdated) {
		return HangUp
	}
	cl.sessions.hear(c.session, c.member, now, now)
	// A leader queues a request behind its session's writes, whichever member they came
	// through (CommitProcessor.pendingRequests). Those of other sessions can still be missing.
	if c.member.leads {
		c.member.catchUpTo(c.session.lastWrite)
	}

	outcome := Answer
	switch {
	case req.Op == proto.OpClose:
		cl.closeSession(c.session, c, now)
		outcome = AnswerAndHangUp
	case (ordered || req.Op == proto.OpSync) && c.session.local:
		reply.Err = proto.NotReadOnly
	case ordered && c.session.ended:
		reply.Err = proto.SessionExpired
	case ordered:
		cl.write(c, req, reply, now)
	case req.Op == proto.OpSync:
		c.member.catchUp()
		if c.closed {
			return HangUp
		}
		reply.Path = req.Path
	default:
		tree, _ := cl.view(c.member)
		if !c.answer(tree, req, reply) {
			reply.Err, reply.Zxid = proto.Unimplemented, proto.NoZxid
			return AnswerAndHangUp
		}
	}
	_, reply.Zxid = cl.view(c.member)
	return outcome
}

func (cl *Cluster) write(c *Conn, req *proto.Request, reply *proto.Reply, now time.Duration) {
	tx, before := cl.begin(now, req.Op == proto.OpMulti)
	tx.session, tx.identity = c.session.ID, &c.identity
	c.session.lastWrite = cl.zxid
	if req.Op != proto.OpMulti {
		tx.apply(req, reply)
	} else if !tx.multi(req, reply) {
		cl.tree = before
		tx.changes = tx.changes[:0]
	}
	if changed := len(tx.changes) > 0 || req.Op == proto.OpSetACL && reply.Err == proto.OK; changed {
		cl.weigh(c.session)
		cl.commit(before, nil)
	}
	if cl.Wrote != nil {
		cl.Wrote(c.session.ID, req, reply)
	}
	c.member.catchUp() // A session sees its own writes.
	if c.member == &cl.admin {
		for i := range cl.members {
			cl.members[i].catchUp()
		}
	}
}

// WriteLate commits a write or a close whose connection has gone while it waited, unless
// its session has moved to another member before the leader saw it.
func (cl *Cluster) WriteLate(c *Conn, req *proto.Request, now time.Duration) {
	switch s := c.session; {
	case s.ended, s.local, s.conn.member != c.member && !c.member.leads:
	case req.Op == proto.OpClose:
		cl.closeSession(s, nil, now)
	default:
		cl.write(c, req, &proto.Reply{Op: req.Op}, now)
	}
}

// begin takes the next zxid, which even a write that fails uses up. It also
// returns a copy of the tree, if asked to or if a member is about to fall behind.
func (cl *Cluster) begin(now time.Duration, keepCopy bool) (*txn, *Tree) {
	var before *Tree
	lagging, starting := cl.laggards()
	if keepCopy || starting {
		before = cl.tree.Clone()
	}
	cl.zxid++
	cl.tx.restart(cl.tree, cl.zxid, cl.cfg.millis(now))
	cl.tree.journal = nil
	if lagging {
		cl.tree.record(&cl.tx.edits)
	}
	return &cl.tx, before
}

// Due is the next time at which Advance may have work, or Never.
func (cl *Cluster) Due() time.Duration {
	upkeep := min(cl.sessions.nextExpiry, cl.reaper.due())
	switch {
	case cl.quorum.steady:
		return upkeep
	case cl.quorum.Commits():
		return min(cl.quorum.due(), upkeep)
	}
	return cl.quorum.due()
}

// Advance ends the elections and waits of members, expires the sessions and reaps
// the nodes that are due. It returns the ids of the sessions and the paths of the nodes.
func (cl *Cluster) Advance(now time.Duration) (expired []int64, reaped []string) {
	cl.quorum.advance(now)
	defer cl.quorum.resumeReports(now)
	if now < cl.Due() {
		return nil, nil
	}
	reaped = cl.reaper.sweep(cl.tree, now)
	for _, path := range reaped {
		tx, before := cl.begin(now, false)
		tx.discard(cl.tree.Get(path))
		cl.commit(before, nil)
	}
	for _, s := range cl.sessions.takeOverdue(now) {
		cl.closeSession(s, nil, now)
		expired = append(expired, s.ID)
	}
	return expired, reaped
}

// Image is a tree with no ephemeral node, and a zxid that none in it exceeds.
type Image struct {
	Tree   *Tree
	Zxid   int64
	Millis int64 // when it was made, by its tree's clock
}

// Image copies the tree. Only its ephemeral nodes, which are left out, cost time.
func (cl *Cluster) Image(now time.Duration) Image {
	image := Image{cl.tree.Clone(), cl.zxid, cl.cfg.millis(now) + cl.tree.skew}
	image.Tree.dropEphemerals(cl.zxid)
	return image
}

// Reset drops every connection, forgets every session, and takes over the
// image's tree. The zxid goes back to the image's only if rewind is set.
func (cl *Cluster) Reset(image Image, rewind bool, now time.Duration) {
	for i := range cl.members {
		cl.members[i].dropClients()
	}
	cl.sessions.endAll()
	if rewind {
		cl.zxid = 0
	}
	cl.tree = image.Tree
	cl.zxid = max(cl.zxid, image.Zxid)
	cl.tree.skew = image.Millis - cl.cfg.millis(now)
	if len(cl.tree.Get(configPath).Data) > 0 { // It lists another ensemble's members.
		cl.tree.Put(*NewTree().Get(configPath))
	}
	if len(cl.members) > 1 {
		cl.zxid = max(cl.zxid, 1<<32)
		cl.publishConfig()
	}
	cl.reaper.reschedule(cl.tree, cl.cfg.millis(now))
}

// SetSequence sets the suffix that path's next sequential child gets, and
// reports whether path exists.
func (cl *Cluster) SetSequence(path string, next int32, now time.Duration) bool {
	n := cl.tree.Get(path)
	if n != nil {
		cl.tree.update(n, func(n *Node) { n.Sequence = next })
		cl.reaper.reschedule(cl.tree, cl.cfg.millis(now))
	}
	return n != nil
}

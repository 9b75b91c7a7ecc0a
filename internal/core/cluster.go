// Package core is ZooKeeper's rules, written once: a state machine with no
// goroutine, lock, clock or socket. It is handed a request and the time, and
// gives back a reply and events. Times are durations since Config.Start.
//
// The core keeps the byte slices it is given and hands out its own. Callers
// copy them at the edge.
package core

import (
	"math"
	"time"

	"github.com/zksim/zksim/internal/proto"
)

// Never is the time of something that is not going to happen.
const Never = time.Duration(math.MaxInt64)

// Config is what zoo.cfg would say.
type Config struct {
	Start       time.Time
	Tick        time.Duration
	Members     int
	SuperDigest string
	NoTTL       bool
	ReadOnly    bool // members serve reads without a quorum
}

// Cluster is one server, or an ensemble as its clients see it.
type Cluster struct {
	cfg  Config
	tree *Tree // with every write applied
	zxid int64
	tx   txn

	members []member
	leader  int    // noLeader without a quorum
	side    member // serves the SideDoor

	sessions    map[int64]*Session
	lastSession int64
	unpinned    int
	nextExpiry  time.Duration // no session expires before this
	lastSweep   time.Duration
	nextReap    time.Duration // cached, as it is asked for after every request
}

// New returns a cluster that is serving a fresh tree.
func New(cfg Config) *Cluster {
	cl := &Cluster{
		cfg: cfg, tree: NewTree(), members: make([]member, cfg.Members),
		sessions: make(map[int64]*Session), nextExpiry: Never, nextReap: Never,
		lastSession: 1<<56 | (cfg.Start.UnixMilli()&(1<<40-1))<<16,
	}
	if cfg.Members > 1 {
		cl.zxid = 1 << 32
		cl.publishConfig()
	}
	return cl
}

// Config returns the configuration.
func (cl *Cluster) Config() Config { return cl.cfg }

// Tree is the tree with every write applied. It is for reading only.
func (cl *Cluster) Tree() *Tree { return cl.tree }

// Probe has a member catch up, as opening a session would, and returns its zxid.
func (cl *Cluster) Probe(member int) (zxid int64, serves bool) {
	if cl.leader == noLeader || !cl.Running(member) {
		return 0, false
	}
	cl.catchUp(&cl.members[member])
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
	if req.Op == proto.OpConnect {
		return cl.connect(c, req.Hello, reply, now)
	}
	if req.Op == proto.OpAuth {
		reply.Err = c.who.authenticate(req.Path, req.Data, cl.cfg.SuperDigest)
		if reply.Err != proto.OK {
			return AnswerAndHangUp
		}
		return Answer
	}
	if req.Op == proto.OpSASL { // With SASL not set up, a server answers with no token.
		return Answer
	}
	ordered := req.Op.TakesZxid()
	if moved := c.session.conn != c; moved && (ordered || c.member == cl.leading()) {
		return HangUp
	}
	cl.touch(c.session, now)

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
		cl.catchUp(c.member)
		if c.closed {
			return HangUp
		}
		reply.Path = req.Path
	default:
		if !cl.answer(c, req, reply) {
			reply.Err, reply.Zxid = proto.Unimplemented, -1
			return AnswerAndHangUp
		}
	}
	_, reply.Zxid = cl.view(c.member)
	return outcome
}

// answer serves what a member can by itself. It is false for an unknown opcode.
func (cl *Cluster) answer(c *Conn, req *proto.Request, reply *proto.Reply) bool {
	tree, _ := cl.view(c.member)
	switch req.Op {
	case proto.OpExists, proto.OpGetData, proto.OpGetChildren, proto.OpGetChildren2,
		proto.OpGetACL, proto.OpGetAllChildrenNumber:
		reply.Err = c.read(tree, req, reply)
	case proto.OpPing:
		reply.Xid = proto.PingXid
	case proto.OpMultiRead:
		c.multiRead(tree, req, reply)
	case proto.OpSetWatches, proto.OpSetWatches2:
		c.setWatches(tree, req.Watches)
	case proto.OpAddWatch:
		switch req.Flags {
		case proto.WatchPersistent:
			c.addWatch(req.Path, Lasting)
		case proto.WatchRecursive:
			c.addWatch(req.Path, Recursive)
		default:
			reply.Err = proto.BadArguments
		}
	case proto.OpCheckWatches, proto.OpRemoveWatches:
		reply.Err = proto.BadArguments
		if req.Flags >= proto.WatchTypeChild && req.Flags <= proto.WatchTypeAny {
			reply.Err = c.findWatches(req.Path, req.Flags, req.Op == proto.OpRemoveWatches)
		}
	case proto.OpGetEphemerals:
		reply.Names = c.ephemerals(tree, req.Path)
	case proto.OpWhoAmI:
		reply.ACL = c.who.whoAmI()
	case proto.OpMalformed:
		reply.Err = proto.MarshallingError
	default:
		return false
	}
	return true
}

func (cl *Cluster) write(c *Conn, req *proto.Request, reply *proto.Reply, now time.Duration) {
	tx, before := cl.begin(now, req.Op == proto.OpMulti)
	tx.session, tx.who = c.session.ID, &c.who
	if req.Op != proto.OpMulti {
		tx.apply(req, reply)
	} else if !tx.multi(req, reply) {
		cl.tree, tx.changes = before, tx.changes[:0]
	}
	if changed := len(tx.changes) > 0 || req.Op == proto.OpSetACL && reply.Err == proto.OK; changed {
		cl.commit(before, nil)
	}
	cl.catchUp(c.member) // A session sees its own writes.
	if c.member == &cl.side {
		for i := range cl.members {
			cl.catchUp(&cl.members[i])
		}
	}
}

// begin takes the next zxid, which even a write that fails uses up. It also
// returns a copy of the tree, if asked to or if a lagging member will need it.
func (cl *Cluster) begin(now time.Duration, keepCopy bool) (*txn, *Tree) {
	var before *Tree
	if keepCopy || cl.anyLags() {
		before = cl.tree.Clone()
	}
	cl.zxid++
	cl.tx = txn{tree: cl.tree, zxid: cl.zxid, millis: cl.millis(now), noTTL: cl.cfg.NoTTL, changes: cl.tx.changes[:0]}
	return &cl.tx, before
}

func (cl *Cluster) millis(now time.Duration) int64 {
	return cl.cfg.Start.UnixMilli() + (now + time.Duration(cl.cfg.Start.Nanosecond())%time.Millisecond).Milliseconds()
}

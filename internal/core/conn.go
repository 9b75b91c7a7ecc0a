package core

import (
	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/proto"
)

// Peer takes what a server sends unasked. Of the cluster it may call only
// Session, Heartbeat, Pin, Unpin and the questions of Quorum.
type Peer interface {
	Notify(event zk.EventType, path string, zxid int64)
	HangUp()
}

// Conn is the server's end of a connection. Watches and identities die with it.
type Conn struct {
	peer     Peer
	member   *member
	session  *Session // nil before the handshake
	identity identity
	watches  map[watchKey]watchSlot
	notified uint64 // member.fired at its latest event
	closed   bool
}

// Session is nil until a handshake has succeeded.
func (c *Conn) Session() *Session { return c.session }

func (c *Conn) close() {
	c.closed = true
	for key := range c.watches {
		c.unwatch(key, anyMode)
	}
	if c.session != nil && c.member.conns[c.session.ID] == c {
		delete(c.member.conns, c.session.ID)
	}
}

// answer serves what a member can by itself. It is false for an unknown opcode.
func (c *Conn) answer(tree *Tree, req *proto.Request, reply *proto.Reply) bool {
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
		reply.Err = c.findWatches(req.Path, req.Flags, req.Op == proto.OpRemoveWatches)
	case proto.OpGetEphemerals:
		reply.Names = c.ephemerals(tree, req.Path)
	case proto.OpWhoAmI:
		reply.ACL = c.identity.whoAmI()
	case proto.OpMalformed:
		reply.Err = proto.MarshallingError
	default:
		return false
	}
	return true
}

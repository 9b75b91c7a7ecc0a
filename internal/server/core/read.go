package core

import (
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/protocol/proto"
)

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

// read answers a request about one node from tree, the member's own.
func (c *Conn) read(tree *Tree, req *proto.Request, reply *proto.Reply) proto.Code {
	n := tree.Get(req.Path)
	if req.Op == proto.OpExists && n == nil {
		if strings.IndexByte(req.Path, 0) >= 0 {
			return proto.BadArguments
		}
		if req.Watch {
			c.watch(watchKey{req.Path, dataTable}, OneShot)
		}
	}
	if n == nil {
		return proto.NoNode
	}
	needs := int32(zk.PermRead)
	if req.Op == proto.OpGetACL {
		needs |= zk.PermAdmin
	}
	if !c.identity.may(needs, n.ACL) {
		return proto.NoAuth
	}

	reply.Stat = n.Stat()
	switch req.Op {
	case proto.OpExists, proto.OpGetData:
		if req.Op == proto.OpGetData {
			reply.Data = n.Data
		}
		if req.Watch {
			c.watch(watchKey{n.Path, dataTable}, OneShot)
		}
	case proto.OpGetChildren, proto.OpGetChildren2:
		reply.Names = make([]string, n.children)
		nameStart := len(strings.TrimSuffix(n.Path, "/")) + 1
		for i, child := range tree.Children(n) {
			reply.Names[i] = child.Path[nameStart:]
		}
		if req.Watch {
			c.watch(watchKey{n.Path, childTable}, OneShot)
		}
	case proto.OpGetACL:
		reply.ACL = n.ACL
		if !c.identity.may(zk.PermAdmin, n.ACL) {
			reply.ACL = withoutSecrets(n.ACL)
		}
	case proto.OpGetAllChildrenNumber:
		reply.Count = -1 // Walk begins with n itself.
		for range tree.Walk(n) {
			reply.Count++
		}
	}
	return proto.OK
}

// maxMultiRead bounds the bytes of one reply, as a request can name a big node many times.
const maxMultiRead = 64 << 20

func (c *Conn) multiRead(tree *Tree, req *proto.Request, reply *proto.Reply) {
	reply.Results = make([]proto.Reply, len(req.Ops))
	size := 0
	for i, op := range req.Ops {
		op.Watch = false
		result := &reply.Results[i]
		result.Op = op.Op
		result.Err = c.read(tree, &op, result)
		if result.Err != proto.OK {
			result.Op = proto.OpError
		}
		size += len(result.Data) + 4*len(result.Names) // Each name has a length before it.
		for _, name := range result.Names {
			size += len(name)
		}
		if size > maxMultiRead {
			reply.Err, reply.Results = proto.MarshallingError, nil
			return
		}
	}
}

func (c *Conn) ephemerals(tree *Tree, prefix string) []string {
	if trimmed := strings.TrimSpace(prefix); trimmed == "" || trimmed == rootPath {
		prefix = ""
	}
	paths := []string{}
	for _, n := range tree.Ephemerals(c.session.ID) {
		if strings.HasPrefix(n.Path, prefix) {
			paths = append(paths, n.Path)
		}
	}
	return paths
}

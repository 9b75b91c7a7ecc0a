package zksteer

import (
	"cmp"
	"slices"

	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/server/core"
	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/server/server"
)

// footprint gives each node a bit for itself, and one for its list of children.
func footprint(m *server.Message, ensemble bool) network.Access {
	req := &m.Req
	switch req.Op {
	case proto.OpExists, proto.OpGetData, proto.OpGetChildren, proto.OpGetChildren2, proto.OpGetACL:
		return network.Access{Reads: statBits(req.Path), Watches: req.Watch}
	case proto.OpSetWatches:
		a := network.Access{Watches: true}
		for _, path := range slices.Concat(req.Watches.Data, req.Watches.Exist, req.Watches.Child) {
			a.Reads |= statBits(path)
		}
		return a
	}
	switch {
	case ensemble: // The rest may make a member catch up.
		return network.FullAccess
	case req.Op == proto.OpSync || req.Op == proto.OpPing || req.Op == proto.OpAuth:
		return network.Access{}
	case req.Op == proto.OpConnect:
		return network.Access{Ordered: req.Hello.SessionID == 0, Watches: true}
	case !req.Op.IsWrite() || m.Reply.Op != req.Op:
		return network.FullAccess
	case m.Reply.Failure() != proto.OK:
		return network.Access{Reads: nodesChecked(req, m.Reply.Err), Gap: true}
	}
	return network.Access{Writes: nodesWritten(req, &m.Reply), Ordered: true}
}

func nodesChecked(req *proto.Request, code proto.Code) uint64 {
	parent := parentOf(req.Path)
	switch {
	case req.Op == proto.OpMulti || proto.IsSequential(req.Flags) && code != proto.NoNode:
		return network.FullAccess.Reads
	case req.Op.IsCreate():
		return nodeBit(req.Path) | nodeBit(parent)
	}
	return statBits(req.Path) | nodeBit(parent)
}

func nodesWritten(req *proto.Request, reply *proto.Reply) (bits uint64) {
	switch {
	case req.Op == proto.OpMulti:
		for i := range req.Ops {
			bits |= nodesWritten(&req.Ops[i], &reply.Results[i])
		}
		return bits
	case req.Op.IsCreate():
		return nodeBit(reply.Path) | listingBit(parentOf(reply.Path))
	case req.Op == proto.OpDelete:
		return nodeBit(req.Path) | listingBit(parentOf(req.Path))
	}
	return nodeBit(req.Path)
}

func parentOf(path string) string {
	parent, _ := core.Split(path)
	return cmp.Or(parent, "/")
}

// nodeBit goes by the length and end of a path, as its start may be random.
func nodeBit(path string) uint64 {
	if path == "" {
		return 1
	}
	return 1 << ((11*len(path) + int(path[len(path)-1])) % 32)
}

func listingBit(path string) uint64 { return nodeBit(path) << 32 }

func statBits(path string) uint64 { return nodeBit(path) | listingBit(path) }

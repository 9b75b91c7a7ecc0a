package wire

import "github.com/zksim/zksim/internal/protocol/proto"

const (
	requestHeaderSize = 8
	multiHeaderSize   = 9
)

// RequestSize is the length that go-zookeeper's frame for req would have. The
// fake sends no frames, but meets the packet limit at the same byte.
func RequestSize(req *proto.Request) int { return requestHeaderSize + bodySize(req) }

func bodySize(req *proto.Request) int {
	size := 4 + len(req.Path) + len(req.Data)
	for _, entry := range req.ACL {
		size += 12 + len(entry.Scheme) + len(entry.ID)
	}
	switch req.Op {
	case proto.OpExists, proto.OpGetData, proto.OpGetChildren2:
		size++
	case proto.OpDelete, proto.OpCheck:
		size += 4
	case proto.OpSetData, proto.OpSetACL, proto.OpAuth:
		size += 8
	case proto.OpCreate, proto.OpCreateContainer:
		size += 12
	case proto.OpCreateTTL:
		size += 20
	case proto.OpMulti:
		size = multiHeaderSize
		for i := range req.Ops {
			size += multiHeaderSize + bodySize(&req.Ops[i])
		}
	}
	return size
}

package wire

import (
	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/protocol/proto"
)

// AppendRequest appends the frame of a handshake, or of any request that go-zookeeper sends.
func AppendRequest(dst []byte, req *proto.Request) []byte {
	w := writer(dst).int32(0)
	if hello := req.Hello; req.Op == proto.OpConnect {
		w = w.int32(0).int64(hello.LastZxid).handshake(hello)
	} else {
		w = w.int32(req.Xid).int32(int32(req.Op)).request(req)
	}
	return w.endFrame(len(dst))
}

func (w writer) acl(acl []zk.ACL) writer {
	w = w.int32(int32(len(acl)))
	for _, entry := range acl {
		w = w.int32(entry.Perms).string(entry.Scheme).string(entry.ID)
	}
	return w
}

func (w writer) request(req *proto.Request) writer {
	switch req.Op {
	case proto.OpCreate, proto.OpCreateContainer:
		return w.string(req.Path).buffer(req.Data).acl(req.ACL).int32(req.Flags)
	case proto.OpCreateTTL:
		return w.string(req.Path).buffer(req.Data).acl(req.ACL).int32(req.Flags).int64(req.TTL)
	case proto.OpDelete, proto.OpCheck:
		return w.string(req.Path).int32(req.Version)
	case proto.OpExists, proto.OpGetData, proto.OpGetChildren2:
		return w.string(req.Path).bool(req.Watch)
	case proto.OpSetData:
		return w.string(req.Path).buffer(req.Data).int32(req.Version)
	case proto.OpSetACL:
		return w.string(req.Path).acl(req.ACL).int32(req.Version)
	case proto.OpGetACL, proto.OpSync:
		return w.string(req.Path)
	case proto.OpAuth:
		return w.int32(0).string(req.Path).buffer(req.Data)
	case proto.OpSetWatches:
		lists := req.Watches
		return w.int64(lists.RelativeZxid).strings(lists.Data).strings(lists.Exist).strings(lists.Child)
	case proto.OpMulti:
		for i := range req.Ops {
			w = w.int32(int32(req.Ops[i].Op)).bool(false).int32(-1).request(&req.Ops[i])
		}
		return w.endMulti()
	}
	return w
}

package wire

import (
	"encoding/binary"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/protocol/proto"
)

type writer []byte

func (w writer) int32(n int32) writer { return binary.BigEndian.AppendUint32(w, uint32(n)) }

func (w writer) int64(n int64) writer { return binary.BigEndian.AppendUint64(w, uint64(n)) }

func (w writer) bool(b bool) writer {
	if b {
		return append(w, 1)
	}
	return append(w, 0)
}

func (w writer) buffer(b []byte) writer {
	if b == nil {
		return w.int32(-1)
	}
	return append(w.int32(int32(len(b))), b...)
}

func (w writer) string(s string) writer { return append(w.int32(int32(len(s))), s...) }

func (w writer) strings(list []string) writer {
	w = w.int32(int32(len(list)))
	for _, s := range list {
		w = w.string(s)
	}
	return w
}

func (w writer) stat(s *zk.Stat) writer {
	return w.int64(s.Czxid).int64(s.Mzxid).int64(s.Ctime).int64(s.Mtime).
		int32(s.Version).int32(s.Cversion).int32(s.Aversion).
		int64(s.EphemeralOwner).int32(s.DataLength).int32(s.NumChildren).int64(s.Pzxid)
}

// handshake is the fields that a handshake and its answer share.
func (w writer) handshake(hello *proto.Handshake) writer {
	w = w.int32(hello.Timeout).int64(hello.SessionID).buffer(hello.Password)
	if hello.HasReadOnly {
		return w.bool(hello.ReadOnly)
	}
	return w
}

func (w writer) endMulti() writer { return w.int32(-1).bool(true).int32(-1) }

// endFrame fills in the length of the frame that begins at start.
func (w writer) endFrame(start int) writer {
	binary.BigEndian.PutUint32(w[start:], uint32(len(w)-start-LengthSize))
	return w
}

// AppendReply appends the frame of a reply, an event or the answer to a handshake.
func AppendReply(dst []byte, reply *proto.Reply) []byte {
	w := writer(dst).int32(0)
	switch {
	case reply.Op == proto.OpConnect:
		w = w.int32(0).handshake(reply.Hello)
	case reply.Err != proto.OK && reply.Op != proto.OpSASL: // That one has a body even then.
		w = w.int32(reply.Xid).int64(reply.Zxid).int32(int32(reply.Err))
	default:
		w = w.int32(reply.Xid).int64(reply.Zxid).int32(int32(reply.Err)).body(reply)
	}
	return w.endFrame(len(dst))
}

func (w writer) body(reply *proto.Reply) writer {
	switch reply.Op {
	case proto.OpEvent:
		return w.int32(int32(reply.Event)).int32(int32(zk.StateSyncConnected)).string(reply.Path)
	case proto.OpCreate, proto.OpSync:
		return w.string(reply.Path)
	case proto.OpCreate2, proto.OpCreateContainer, proto.OpCreateTTL:
		return w.string(reply.Path).stat(&reply.Stat)
	case proto.OpExists, proto.OpSetData, proto.OpSetACL:
		return w.stat(&reply.Stat)
	case proto.OpGetData:
		return w.buffer(reply.Data).stat(&reply.Stat)
	case proto.OpGetChildren, proto.OpGetEphemerals:
		return w.strings(reply.Names)
	case proto.OpGetChildren2:
		return w.strings(reply.Names).stat(&reply.Stat)
	case proto.OpGetACL:
		return w.acl(reply.ACL).stat(&reply.Stat)
	case proto.OpWhoAmI:
		w = w.int32(int32(len(reply.ACL)))
		for _, identity := range reply.ACL {
			w = w.string(identity.Scheme).string(identity.ID)
		}
	case proto.OpGetAllChildrenNumber:
		return w.int32(reply.Count)
	case proto.OpAddWatch, proto.OpError:
		return w.int32(int32(reply.Err))
	case proto.OpSASL:
		return w.buffer(reply.Data)
	case proto.OpMulti, proto.OpMultiRead:
		for i := range reply.Results {
			result := &reply.Results[i]
			w = w.int32(int32(result.Op)).bool(false).int32(int32(result.Err)).body(result)
		}
		return w.endMulti()
	}
	return w
}

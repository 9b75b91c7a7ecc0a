// Package wire translates between ZooKeeper's frames and package proto.
package wire

import (
	"bytes"
	"encoding/binary"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/protocol/proto"
)

// LengthSize is the size of the length that precedes every frame.
const LengthSize = 4

// reader yields zeros once it has run past the end, so only one check is needed.
type reader struct {
	rest []byte
	bad  bool
	// A dry run allocates nothing. It goes first, since any count or length may lie.
	dry   bool
	parts int // of a multi, as the dry run counted them
}

func (r *reader) take(n int) []byte {
	if n > len(r.rest) {
		r.rest, r.bad = nil, true
		return nil
	}
	taken := r.rest[:n]
	r.rest = r.rest[n:]
	return taken
}

func (r *reader) bool() bool {
	b := r.take(1)
	return !r.bad && b[0] != 0
}

func (r *reader) int32() int32 {
	if b := r.take(4); !r.bad {
		return int32(binary.BigEndian.Uint32(b))
	}
	return 0
}

func (r *reader) int64() int64 { return int64(r.int32())<<32 | int64(uint32(r.int32())) }

// sized returns a buffer without copying it. A length of -1 is null.
func (r *reader) sized() []byte {
	n := r.int32()
	if n < 0 {
		r.bad = r.bad || n != -1
		return nil
	}
	return r.take(int(n))
}

// kept is sized, but nothing on a dry run.
func (r *reader) kept() []byte {
	if b := r.sized(); !r.dry {
		return b
	}
	return nil
}

func (r *reader) buffer() []byte { return bytes.Clone(r.kept()) }

func (r *reader) string() string { return string(r.kept()) }

func vector[T any](r *reader, item func() T) (items []T) {
	n := int(r.int32())
	if n > 0 && !r.dry {
		items = make([]T, 0, n)
	}
	for ; n > 0 && !r.bad; n-- {
		if next := item(); !r.dry {
			items = append(items, next)
		}
	}
	return items
}

func (r *reader) strings() []string { return vector(r, r.string) }

func (r *reader) acl() []zk.ACL {
	return vector(r, func() zk.ACL { return zk.ACL{Perms: r.int32(), Scheme: r.string(), ID: r.string()} })
}

// DecodeHandshake reads a connection's first frame, and reports whether it was whole.
func DecodeHandshake(frame []byte, req *proto.Request) bool {
	r := reader{rest: frame}
	r.int32() // The protocol version is ignored.
	hello := &proto.Handshake{LastZxid: r.int64(), Timeout: r.int32(), SessionID: r.int64(), Password: r.buffer()}
	hello.HasReadOnly = len(r.rest) > 0
	if hello.HasReadOnly {
		hello.ReadOnly = r.bool()
	}
	*req = proto.Request{Op: proto.OpConnect, Hello: hello}
	return !r.bad
}

// PeekOp is the opcode of a request after the handshake.
func PeekOp(frame []byte) proto.Op {
	r := reader{rest: frame}
	r.int32()
	return proto.Op(r.int32())
}

// DecodeRequest reads any later frame into req, which must be zero and keeps
// no part of frame. It is false if the server should hang up: the header is cut
// short, or the body of an auth or sasl request. Any other bad body gives
// OpMalformed or OpMalformedWrite.
func DecodeRequest(frame []byte, req *proto.Request) bool {
	r := reader{rest: frame}
	req.Xid, req.Op = r.int32(), proto.Op(r.int32())
	if r.bad {
		return false
	}
	if req.Op == proto.OpCheck { // Outside a multi it is as unknown as any.
		req.Op = proto.OpError
	}
	dry := reader{rest: r.rest, dry: true}
	dry.body(req)
	switch {
	case !dry.bad:
		r.parts = dry.parts
		r.body(req)
	case req.Op == proto.OpAuth || req.Op == proto.OpSASL:
		return false
	case req.Op == proto.OpMulti || req.Op == proto.OpReconfig: // Only these use up a zxid.
		*req = proto.Request{Xid: req.Xid, Op: proto.OpMalformedWrite}
	default:
		*req = proto.Request{Xid: req.Xid, Op: proto.OpMalformed}
	}
	return true
}

func (r *reader) body(req *proto.Request) {
	switch req.Op {
	case proto.OpCreate, proto.OpCreate2, proto.OpCreateContainer:
		req.Path, req.Data, req.ACL, req.Flags = r.string(), r.buffer(), r.acl(), r.int32()
	case proto.OpCreateTTL:
		req.Path, req.Data, req.ACL, req.Flags, req.TTL = r.string(), r.buffer(), r.acl(), r.int32(), r.int64()
	case proto.OpDelete, proto.OpCheck:
		req.Path, req.Version = r.string(), r.int32()
	case proto.OpExists, proto.OpGetData, proto.OpGetChildren, proto.OpGetChildren2:
		req.Path, req.Watch = r.string(), r.bool()
	case proto.OpSetData:
		req.Path, req.Data, req.Version = r.string(), r.buffer(), r.int32()
	case proto.OpSetACL:
		req.Path, req.ACL, req.Version = r.string(), r.acl(), r.int32()
	case proto.OpGetACL, proto.OpSync, proto.OpGetEphemerals, proto.OpGetAllChildrenNumber:
		req.Path = r.string()
	case proto.OpCheckWatches, proto.OpRemoveWatches, proto.OpAddWatch:
		req.Path, req.Flags = r.string(), r.int32()
	case proto.OpAuth:
		r.int32()
		req.Path, req.Data = r.string(), r.buffer()
	case proto.OpSASL:
		req.Data = r.buffer()
	case proto.OpSetWatches, proto.OpSetWatches2:
		req.Watches = &proto.Watches{RelativeZxid: r.int64(), Data: r.strings(), Exist: r.strings(), Child: r.strings()}
		if req.Op == proto.OpSetWatches2 {
			req.Watches.Persistent, req.Watches.Recursive = r.strings(), r.strings()
		}
	case proto.OpMulti, proto.OpMultiRead:
		r.multi(req)
	case proto.OpConnect, proto.OpMalformed, proto.OpMalformedWrite:
		req.Op = proto.OpError // These are ours. On the wire they are as unknown as any.
	}
}

func (r *reader) multi(req *proto.Request) {
	req.Ops = make([]proto.Request, 0, r.parts)
	var part proto.Request // One for all, as it is on the heap.
	for !r.bad {
		part = proto.Request{Op: proto.Op(r.int32())}
		done := r.bool()
		r.int32()
		if done {
			return
		}
		allowed := part.Op.IsWrite() && part.Op != proto.OpMulti && part.Op != proto.OpSetACL
		if req.Op == proto.OpMultiRead {
			allowed = part.Op == proto.OpGetData || part.Op == proto.OpGetChildren
		}
		if !allowed {
			r.bad = true
			return
		}
		r.body(&part)
		if r.dry {
			r.parts++
		} else {
			req.Ops = append(req.Ops, part)
		}
	}
}

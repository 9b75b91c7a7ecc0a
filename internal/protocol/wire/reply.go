package wire

import (
	"encoding/binary"
	"errors"
	"io"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/protocol/proto"
)

// MaxHandshake is more than the length of any handshake, or of its answer.
const MaxHandshake = 256

const (
	replyHeaderSize = 16
	statSize        = 68
)

// ErrNotZooKeeper is for bytes that no ZooKeeper would send.
var ErrNotZooKeeper = errors.New("the peer does not speak ZooKeeper's protocol")

// ReadFrame reads a frame of at most limit bytes, and returns it with its length
// in front. It reuses buffer, which grows with what has come, not with what is promised.
func ReadFrame(r io.Reader, buffer []byte, limit int) ([]byte, error) {
	const firstChunk = 64 << 10
	frame := slices.Grow(buffer[:0], LengthSize)[:LengthSize]
	if _, err := io.ReadFull(r, frame); err != nil {
		return nil, err
	}
	missing := int(int32(binary.BigEndian.Uint32(frame)))
	if missing < 0 || missing > limit {
		return nil, ErrNotZooKeeper
	}
	for missing > 0 {
		have := len(frame)
		chunk := min(missing, max(have, firstChunk))
		frame = slices.Grow(frame, chunk)[:have+chunk]
		if _, err := io.ReadFull(r, frame[have:]); err != nil {
			return nil, err
		}
		missing -= chunk
	}
	return frame, nil
}

// DecodeGreeting reads the answer to a handshake, given without its length.
func DecodeGreeting(frame []byte) (*proto.Handshake, error) {
	r := reader{rest: frame}
	r.int32() // The protocol version is ignored.
	hello := &proto.Handshake{Timeout: r.int32(), SessionID: r.int64(), Password: r.buffer()}
	if r.bad || hello.SessionID != 0 && hello.Timeout <= 0 {
		return nil, ErrNotZooKeeper
	}
	return hello, nil
}

// Header is the start of a reply or, with the last two fields, a whole event.
type Header struct {
	Xid   int32
	Zxid  int64
	Err   proto.Code
	Event zk.EventType
	Path  string
}

// DecodeHeader reads a server's later frame, given without its length.
func DecodeHeader(frame []byte) (Header, error) {
	r := reader{rest: frame}
	h := Header{Xid: r.int32(), Zxid: r.int64(), Err: proto.Code(r.int32())}
	if h.Xid == proto.EventXid {
		h.Event = zk.EventType(r.int32())
		r.int32() // The state is always the same.
		h.Path = r.string()
	}
	if r.bad {
		return Header{}, ErrNotZooKeeper
	}
	return h, nil
}

// ClearZxid zeroes the zxid in a frame that DecodeHeader has read.
func ClearZxid(frame []byte) { clear(frame[4:12]) }

// AppendRenamed appends an event, or the successful reply to op, with each
// path in it renamed. The frame is given without its length.
func AppendRenamed(dst, frame []byte, op proto.Op, rename func(string) string) ([]byte, error) {
	r := reader{rest: frame}
	w := writer(dst).int32(0)
	pass := func(n int) { w = append(w, r.take(n)...) }
	passPath := func() { w = w.string(rename(r.string())) }

	pass(replyHeaderSize)
	switch {
	case op == proto.OpEvent:
		pass(8)
		passPath()
	case op.IsCreate() || op == proto.OpSync:
		passPath()
	}
	for done := op != proto.OpMulti; !done && !r.bad; {
		header := reader{rest: r.rest}
		part := proto.Op(header.int32())
		done = header.bool()
		pass(multiHeaderSize)
		switch {
		case done:
		case part == proto.OpCreate:
			passPath()
		case part == proto.OpCreate2:
			passPath()
			pass(statSize)
		case part == proto.OpSetData:
			pass(statSize)
		case part == proto.OpError:
			pass(4)
		}
	}
	pass(len(r.rest))
	if r.bad {
		return nil, ErrNotZooKeeper
	}
	return w.endFrame(len(dst)), nil
}

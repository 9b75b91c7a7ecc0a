package transport

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"net"
	"time"

	"github.com/zksim/zksim/internal/client/watch"
	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/protocol/wire"
)

const maxIdleBuffer = 64 << 10

var errWatchesRefused = errors.New("the watches were not set again")

// socket is one connection as go-zookeeper sees it: that writes a whole frame at
// a time, and reads on one goroutine.
type socket struct {
	net.Conn
	c         *Connector
	address   address
	dialledAt time.Time

	// For the writer.
	sentHandshake, sentWatches bool

	// For the reader.
	in      *bufio.Reader
	inReply bool // what comes next is part of a reply
	buffer  []byte
	unread  []byte

	// Guarded by c.mu.
	hasSession bool
	pending    map[int32]pendingCall // by xid
}

// pendingCall is a request whose reply sets a watch, or has paths to take the chroot off.
type pendingCall struct {
	op      proto.Op
	path    string
	watches bool
}

func newSocket(c *Connector, conn net.Conn, to address, dialledAt time.Time) *socket {
	s := &socket{Conn: conn, c: c, address: to, dialledAt: dialledAt, pending: make(map[int32]pendingCall)}
	s.in = bufio.NewReader(progress{s})
	return s
}

// go-zookeeper's deadlines are too long to save a session. The connector sets its own.

func (*socket) SetReadDeadline(time.Time) error { return nil }

func (*socket) SetWriteDeadline(time.Time) error { return nil }

func (s *socket) Write(frame []byte) (int, error) {
	body := frame[wire.LengthSize:]
	if !s.sentHandshake {
		s.sentHandshake = true
		return len(frame), s.send(s.c.handshake(body))
	}
	op := wire.PeekOp(body)
	if op == proto.OpAuth { // Credentials precede the watches, whose events need them.
		s.c.keepCredentials(body)
		// Told of a failure, go-zookeeper would block for good. Its reader finds out.
		_ = s.send(frame)
		return len(frame), nil
	}
	if !s.sentWatches {
		s.sentWatches = true
		if err := s.send(s.c.restoreWatches()); err != nil {
			return 0, err
		}
	}
	if op == proto.OpSetWatches { // go-zookeeper's own can come behind a call, and so too late.
		return len(frame), nil
	}
	if op == proto.OpCreate {
		s.c.noteCreate()
	}
	return len(frame), s.send(s.call(op, frame))
}

func (s *socket) send(frames []byte) error {
	if len(frames) == 0 {
		return nil
	}
	_, err := s.Conn.Write(frames)
	if err != nil {
		s.Close()
	}
	if err != nil && s.c.ctx.Err() != nil { // go-zookeeper would answer the call three times, and block for good.
		return nil
	}
	return err
}

// call notes a request, and returns its frame as it is to be sent.
func (s *socket) call(op proto.Op, frame []byte) []byte {
	isRead := op == proto.OpExists || op == proto.OpGetData || op == proto.OpGetChildren2
	watches := isRead && frame[len(frame)-1] != 0
	hasPaths := op != proto.OpPing && op != proto.OpClose
	rooted := s.c.chroot != "" && hasPaths
	if !watches && !rooted {
		return frame
	}
	var req proto.Request
	wire.DecodeRequest(frame[wire.LengthSize:], &req)
	if rooted {
		s.c.chroot.enter(&req)
		frame = wire.AppendRequest(nil, &req)
	}
	s.c.mu.Lock()
	defer s.c.mu.Unlock()
	s.pending[req.Xid] = pendingCall{op, req.Path, watches}
	return frame
}

func (c *Connector) restoreWatches() (frames []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, req := range watch.Restore(c.watches, c.policy.LastZxid()) {
		frames = wire.AppendRequest(frames, &req)
	}
	return frames
}

func (s *socket) Read(p []byte) (int, error) {
	for len(s.unread) == 0 {
		var err error
		if s.hasSession { // Only this goroutine sets it.
			s.unread, err = s.nextFrame()
		} else {
			s.unread, err = s.greeting()
		}
		if err != nil {
			s.c.noteFailure(err)
			s.Close() // It frees a writer that is blocked.
			return 0, err
		}
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

// progress tells the connector of each part of a long reply.
type progress struct{ s *socket }

func (p progress) Read(b []byte) (int, error) {
	n, err := p.s.Conn.Read(b)
	if n > 0 && p.s.inReply {
		p.s.c.heard()
	}
	return n, err
}

// nextFrame returns a reply or an event, or nothing if it is not for go-zookeeper.
func (s *socket) nextFrame() ([]byte, error) {
	start, err := s.in.Peek(wire.LengthSize + 4)
	if err != nil {
		return nil, err
	}
	// A member that is cut off from the leader can still send events, and answer pings.
	xid := int32(binary.BigEndian.Uint32(start[wire.LengthSize:]))
	s.inReply = xid != proto.EventXid && xid != proto.PingXid
	frame, err := wire.ReadFrame(s.in, s.buffer, math.MaxInt32)
	if err != nil {
		return nil, err
	}
	if cap(frame) <= maxIdleBuffer {
		s.buffer = frame
	}
	if s.inReply {
		s.inReply = false
		s.c.heard()
	}
	return s.receive(frame)
}

func (s *socket) receive(frame []byte) ([]byte, error) {
	body := frame[wire.LengthSize:]
	header, err := wire.DecodeHeader(body)
	switch {
	case err != nil:
		return nil, err
	case header.Xid == proto.SetWatchesXid && header.Err != proto.OK:
		return nil, fmt.Errorf("%w: %w", errWatchesRefused, header.Err.Err())
	case header.Xid == proto.SetWatchesXid:
		return nil, nil
	}
	wire.ClearZxid(body)
	op := s.note(header)
	if s.c.chroot == "" || header.Err != proto.OK {
		return frame, nil
	}
	return wire.AppendRenamed(nil, body, op, s.c.chroot.strip)
}

// note does to the connector's watches what go-zookeeper is about to do to its
// own. It returns the kind of request that is answered, if that matters.
func (s *socket) note(header wire.Header) proto.Op {
	c := s.c
	c.mu.Lock()
	defer c.mu.Unlock()
	if header.Xid == proto.EventXid {
		for _, kind := range watch.FiredBy(header.Event) {
			delete(c.watches, watch.Key{Path: header.Path, Kind: kind})
		}
		return proto.OpEvent
	}
	if header.Xid >= 0 {
		c.policy.Saw(header.Zxid)
	}
	call, noted := s.pending[header.Xid]
	if !noted {
		return proto.OpPing
	}
	delete(s.pending, header.Xid)
	if key, set := watch.SetBy(call.op, call.path, header.Err); set && call.watches {
		c.watches[key] = struct{}{}
	}
	return call.op
}

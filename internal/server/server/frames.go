package server

import (
	"encoding/binary"
	"net/netip"
	"time"

	"github.com/zksim/zksim/internal/client/lease"
	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/protocol/wire"
	"github.com/zksim/zksim/internal/server/loop"
	"github.com/zksim/zksim/internal/server/network"
)

const (
	handshakeTimeout = 10 * time.Second
	maxUnreadEvents  = 32 << 20 // bytes; unlike replies, events cannot be put off
)

// Frames is the connection of a client that speaks the wire protocol. It is the codec of its stream.
type Frames struct {
	Stream network.Stream
	Conn   *Conn
	// OnRequest, if set, sees each request before it is sent.
	OnRequest func(*Message)

	partial      []byte // the start of a frame
	greeted      bool
	rejected     bool // nothing more is read
	greeting     loop.Timer
	unreadEvents int
}

func newFrames(s *Server, from *network.Host, member int, address netip.AddrPort) *Frames {
	f := new(Frames)
	f.Conn = s.Open(&f.Stream, from, member, address)
	f.Stream.Attach(&f.Conn.Link, f)
	f.greeting.Fire = f.Conn.CloseServer
	s.loop.Set(&f.greeting, s.loop.Now()+handshakeTimeout)
	if f.Conn.surplus {
		f.reject("")
	}
	return f
}

// Pipe gives the client its net.Conn.
func (f *Frames) Pipe() *network.Pipe {
	return network.NewPipe(&f.Stream, f.Conn.from, netip.MustParseAddrPort(Address(f.Conn.member)))
}

// Decode is for network.Codec. A frame's buffer grows with what has come, not
// with what its length promises.
func (f *Frames) Decode(p []byte) {
	if len(f.partial) > 0 {
		f.partial = append(f.partial, p...)
		p = f.partial
	}
	whole := len(p)
	for len(p) >= wire.LengthSize && !f.rejected {
		size := int(int32(binary.BigEndian.Uint32(p)))
		end := wire.LengthSize + size
		if size < 0 || size > f.Conn.s.cfg.MaxPacket {
			f.answerWord(string(p[:wire.LengthSize]))
			break
		}
		if len(p) < end {
			break
		}
		f.frame(p[wire.LengthSize:end])
		p = p[end:]
	}
	switch {
	case f.rejected || len(p) == 0:
		f.partial = nil
	case len(p) < whole || len(f.partial) == 0:
		f.partial = append(f.partial[:0], p...)
	}
}

// answerWord takes a length that is out of range for a four-letter word.
func (f *Frames) answerWord(word string) {
	text, known := answerFourLetters(f.Conn.s, word, f.Conn.member)
	if !known || f.greeted {
		f.reject("the frame's length is out of range")
		return
	}
	f.Stream.Inject(text)
	f.reject("")
}

func (f *Frames) frame(frame []byte) {
	l, m := f.Conn.s.loop, newMessage()
	decode := wire.DecodeRequest
	if !f.greeted {
		decode, f.greeted = wire.DecodeHandshake, true
		l.Clear(&f.greeting)
	}
	if !decode(frame, &m.Req) {
		f.reject("the frame is too short")
		return
	}
	m.Size, m.Sent = len(frame), l.Now()
	m.Background = lease.IsHeartbeat(&m.Req)
	if f.OnRequest != nil {
		f.OnRequest(m)
	}
	f.Conn.Request(m)
}

// reject closes the connection once the requests before this point are answered.
func (f *Frames) reject(why string) {
	f.rejected = true
	f.Conn.Send(network.Up, network.EOF)
	if why != "" {
		f.Conn.s.journal.refused(f.Conn.from, why)
	}
}

// Encode is for network.Codec.
func (f *Frames) Encode(out []byte, carrier network.Message) []byte {
	m, before := carrier.(*Message), len(out)
	out = wire.AppendReply(out, &m.Reply)
	if m.Reply.Op == proto.OpEvent {
		f.unreadEvents += len(out) - before
	}
	if m.Reply.Op == proto.OpEvent && f.unreadEvents > maxUnreadEvents {
		f.Conn.Sever()
	}
	m.Recycle()
	return out
}

// Drained is for network.Codec.
func (f *Frames) Drained() { f.unreadEvents = 0 }

// Ended is for network.Codec.
func (f *Frames) Ended() { f.Conn.s.loop.Clear(&f.greeting) }

// HangUp is for network.Codec.
func (f *Frames) HangUp() { f.Conn.CloseClient() }

package network

import (
	"sync"

	"github.com/zksim/zksim/internal/server/loop"
)

// What one stream may cost.
const (
	maxOutstanding = 1000    // messages that the server has yet to take
	maxBuffered    = 1 << 20 // bytes of those, and bytes that the client has yet to read
	maxIdleBuffer  = 64 << 10
)

// Codec translates between a client's bytes and messages.
type Codec interface {
	// Decode takes the next bytes, and sends the messages that they complete.
	Decode(p []byte)
	// Encode appends the bytes of a message from the server.
	Encode(out []byte, m Message) []byte
	// Drained follows the reading of all that was encoded.
	Drained()
	// Ended follows the end of the stream, from either side.
	Ended()
	// HangUp follows the closing of this end, and closes the link when it sees fit.
	HangUp()
}

// Stream is a link's end for a client that moves bytes, through a [Pipe] or a socket.
type Stream struct {
	// OnOutput, if set, is called when there is more to read.
	OnOutput func()

	loop    *loop.Loop
	link    *Link
	codec   Codec
	changed sync.Cond
	blocked *Envelope // a message whose write has not returned
	out     []byte
	eof     bool // nothing follows out
}

// Attach makes s the client of link.
func (s *Stream) Attach(link *Link, codec Codec) {
	s.loop, s.link, s.codec = link.hosts[Up].loop, link, codec
}

// Feed takes bytes from the client.
func (s *Stream) Feed(p []byte) { s.codec.Decode(p) }

// BlockOn keeps the client's write from returning until the server has taken m.
func (s *Stream) BlockOn(m Message) {
	s.blocked = m.envelope()
	s.blocked.BlocksSender, s.blocked.Batch = true, 0
}

// Inject gives the client bytes that belong to no message.
func (s *Stream) Inject(text string) { s.out = append(s.out, text...) }

// Full is true while the client should feed no more.
func (s *Stream) Full() bool {
	sent := &s.link.queues[Up]
	return !s.link.serverClosed && (sent.len() >= maxOutstanding || sent.bytes > maxBuffered)
}

// Wait blocks until there is news. The caller has settled.
func (s *Stream) Wait() { s.loop.Wait(&s.changed) }

// AtEOF reports whether nothing follows the output that is there.
func (s *Stream) AtEOF() bool { return s.eof }

// HasOutput reports whether there is something to read.
func (s *Stream) HasOutput() bool { return len(s.out) > 0 }

// TakeOutput returns all there is to read. spare is a buffer to reuse.
func (s *Stream) TakeOutput(spare []byte) []byte {
	out := s.out
	s.out = Reusable(spare)
	s.codec.Drained()
	if s.link.queues[Up].len() > 0 {
		s.link.touch()
	}
	return out
}

// Reusable empties a buffer, or drops one that is too large to keep.
func Reusable(buffer []byte) []byte {
	if cap(buffer) > maxIdleBuffer {
		return nil
	}
	return buffer[:0]
}

// Close hangs up.
func (s *Stream) Close() {
	s.codec.Ended()
	s.out, s.eof = nil, true
	s.codec.HangUp()
	s.link.touch()
	s.changed.Broadcast()
}

// Congested is for [ClientEnd].
func (s *Stream) Congested() bool { return len(s.out) > maxBuffered }

// LinkChanged is for [ClientEnd].
func (s *Stream) LinkChanged() {
	if s.blocked != nil && !s.blocked.BlocksSender {
		s.blocked = nil
	}
	s.changed.Broadcast()
}

// Receive is for [ClientEnd].
func (s *Stream) Receive(m Message) {
	if m == EOF {
		s.eof = true
		s.codec.Ended()
	} else {
		s.out = s.codec.Encode(s.out, m)
	}
	s.changed.Broadcast()
	if s.OnOutput != nil {
		s.OnOutput()
	}
}

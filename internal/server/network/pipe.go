package network

import (
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"

	"github.com/zksim/zksim/internal/server/loop"
)

// Pipe is a net.Conn on a stream, with no goroutine behind it: where its link
// delivers at once, a request is served within Write. Its methods take the loop's lock.
type Pipe struct {
	conn
	stream *Stream
	read   int // how much of the stream's output
}

// NewPipe returns the pipe of an attached stream. The caller holds the lock.
func NewPipe(s *Stream, local, remote netip.AddrPort) *Pipe {
	p := &Pipe{stream: s}
	p.init(s.link.hosts[Up], &s.changed, local, remote, p)
	return p
}

// DescribeTimer is for [loop.Describer].
func (p *Pipe) DescribeTimer(*loop.Timer) string {
	if p.stream.blocked != nil {
		return "gives up its connection, with a ping stuck in its write and its calls queued behind that"
	}
	return "times out, and gives up its connection"
}

func (p *Pipe) isReadable() bool { return p.read < len(p.stream.out) || p.stream.eof }

func (p *Pipe) Read(b []byte) (int, error) {
	p.loop.Lock()
	defer p.loop.Unlock()
	if err := p.await("read", &p.reading, p.isReadable); err != nil {
		return 0, err
	}
	s := p.stream
	if p.read >= len(s.out) {
		return 0, io.EOF
	}
	n := copy(b, s.out[p.read:])
	p.read += n
	if p.read == len(s.out) {
		p.read = 0
		s.TakeOutput(s.out)
	}
	return n, nil
}

// Poll reports whether a Read would return at once. If asked, it waits for that.
func (p *Pipe) Poll(wait bool) (bool, error) { return p.poll(wait, p.isReadable) }

func (p *Pipe) Write(b []byte) (int, error) {
	s := p.stream
	s.loop.Lock()
	defer s.loop.Unlock()
	if err := p.beginWrite(); err != nil {
		return 0, err
	}
	defer p.endWrite()
	for sent := 0; ; {
		switch {
		case p.closed:
			return sent, Failure("write", net.ErrClosed)
		case p.writing.passed:
			return sent, Failure("write", os.ErrDeadlineExceeded)
		case s.blocked != nil && (s.eof || p.reading.passed):
			// Were it to succeed, the client could pick at random between sending and quitting.
			return sent, Failure("write", syscall.EPIPE)
		case s.blocked == nil && sent == len(b):
			return sent, nil
		case s.blocked != nil || s.Full():
			p.wait(&p.writing)
		default:
			chunk := b[sent:min(len(b), sent+maxIdleBuffer)]
			s.Feed(chunk)
			s.loop.Settle()
			sent += len(chunk)
		}
	}
}

// Room is how many bytes can surely be written with no wait and no error, before the deadline.
func (p *Pipe) Room() int {
	const shortestRequest = 8
	p.loop.Hold()
	defer p.loop.Release()
	s := p.stream
	if p.closed || p.midWrite || s.blocked != nil || s.link.Stall(Up) == Blocked {
		return 0
	}
	sent := &s.link.queues[Up]
	return min((maxOutstanding-sent.len())*shortestRequest, maxBuffered-sent.bytes, maxIdleBuffer)
}

// Close hangs up.
func (p *Pipe) Close() error {
	p.loop.Lock()
	defer p.loop.Unlock()
	p.closed = true
	p.stream.Close()
	return nil
}

// CloseWrite says nothing to a server.
func (p *Pipe) CloseWrite() error { return nil }

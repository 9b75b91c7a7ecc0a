package network

import (
	"io"
	"net"
	"net/netip"
	"os"
	"syscall"
	"time"

	"github.com/zksim/zksim/internal/server/loop"
)

// Pipe is a net.Conn on a stream, with no goroutine behind it: where its link
// delivers at once, a request is served within Write. Its methods take the loop's lock.
type Pipe struct {
	stream           *Stream
	local, remote    netip.AddrPort
	read             int // how much of the stream's output
	reading, writing deadline
	closed           bool
}

// deadline goes by the loop's timers, which a simulation fires in a fixed order.
type deadline struct {
	timer  loop.Timer
	at     time.Duration
	passed bool
}

// NewPipe returns the pipe of an attached stream. The caller holds the lock.
func NewPipe(s *Stream, local, remote netip.AddrPort) *Pipe {
	p := &Pipe{stream: s, local: local, remote: remote}
	for _, d := range []*deadline{&p.reading, &p.writing} {
		d.at = loop.Never
		d.timer = s.link.hosts[s.sends].Timer(func() {
			d.passed = true
			s.changed.Broadcast()
		}, p)
	}
	return p
}

// DescribeTimer is for [loop.Describer].
func (p *Pipe) DescribeTimer(*loop.Timer) string {
	if p.stream.blocked != nil {
		return "gives up its connection, with a ping stuck in its write and its calls queued behind that"
	}
	if p.stream.other != nil {
		return "reaches the deadline of a connection"
	}
	return "times out, and gives up its connection"
}

// wait blocks until something changes or d passes.
func (p *Pipe) wait(d *deadline) {
	p.stream.loop.Set(&d.timer, d.at)
	defer p.stream.loop.Clear(&d.timer) // Its goroutine may be killed.
	p.stream.loop.Settle()
	p.stream.Wait()
}

// Failure wraps err as the net package would.
func Failure(op string, err error) error { return &net.OpError{Op: op, Net: "zkmem", Err: err} }

func (p *Pipe) Read(b []byte) (int, error) {
	s := p.stream
	s.loop.Lock()
	defer s.loop.Unlock()
	for {
		switch {
		case p.closed:
			return 0, Failure("read", net.ErrClosed)
		case p.reading.passed:
			return 0, Failure("read", os.ErrDeadlineExceeded)
		case p.read < len(s.out):
			n := copy(b, s.out[p.read:])
			p.read += n
			if p.read == len(s.out) {
				p.read = 0
				s.TakeOutput(s.out)
			}
			return n, nil
		case s.reset:
			return 0, Failure("read", syscall.ECONNRESET)
		case s.eof:
			return 0, io.EOF
		}
		p.wait(&p.reading)
	}
}

func (p *Pipe) Write(b []byte) (int, error) {
	s := p.stream
	s.loop.Lock()
	defer s.loop.Unlock()
	for sent := 0; ; {
		switch {
		case p.closed:
			return sent, Failure("write", net.ErrClosed)
		case p.writing.passed:
			return sent, Failure("write", os.ErrDeadlineExceeded)
		case s.broken:
			return sent, Failure("write", syscall.EPIPE)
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

// Close hangs up.
func (p *Pipe) Close() error {
	p.stream.loop.Lock()
	defer p.stream.loop.Unlock()
	p.closed = true
	p.stream.Close()
	return nil
}

// CloseWrite tells another process that no more will come. To a server it says nothing.
func (p *Pipe) CloseWrite() error {
	p.stream.loop.Lock()
	defer p.stream.loop.Unlock()
	if end, ok := p.stream.codec.(*peerEnd); ok {
		end.finish()
	}
	return nil
}

// SetDeadline is for net.Conn.
func (p *Pipe) SetDeadline(t time.Time) error { return p.setDeadlines(t, &p.reading, &p.writing) }

// SetReadDeadline is for net.Conn.
func (p *Pipe) SetReadDeadline(t time.Time) error { return p.setDeadlines(t, &p.reading) }

// SetWriteDeadline is for net.Conn.
func (p *Pipe) SetWriteDeadline(t time.Time) error { return p.setDeadlines(t, &p.writing) }

func (p *Pipe) setDeadlines(t time.Time, deadlines ...*deadline) error {
	l := p.stream.loop
	at := loop.Never
	if !t.IsZero() {
		at = t.Sub(l.Start())
	}
	l.Hold()
	defer l.Release()
	for _, d := range deadlines {
		d.at, d.passed = at, at <= l.Now()
	}
	p.stream.changed.Broadcast()
	return nil
}

// LocalAddr is for net.Conn.
func (p *Pipe) LocalAddr() net.Addr { return net.TCPAddrFromAddrPort(p.local) }

// RemoteAddr is for net.Conn.
func (p *Pipe) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(p.remote) }

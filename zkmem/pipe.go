package zkmem

import (
	"io"
	"net"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"github.com/zksim/zksim/internal/core"
	"github.com/zksim/zksim/internal/lease"
)

// memberAddresses are literal, so that no name is looked up, and on ports
// where a client that was given no dialer finds nothing.
var memberAddresses = func() (addresses [MaxMembers]string) {
	for i := range addresses {
		addresses[i] = "127.0.0.1:" + strconv.Itoa(i+1)
	}
	return addresses
}()

func memberAddress(member int) string { return memberAddresses[member] }

func (s *Server) addresses() int { return lease.Round(s.Members()) }

// Servers returns the addresses to give zk.Connect along with [Server.Dial]:
// one for each member, in order. There are at least three, since with fewer
// go-zookeeper sleeps a second before it reconnects.
func (s *Server) Servers() []string { return slices.Clone(memberAddresses[:s.addresses()]) }

// Dial is a zk.Dialer that connects in memory, and works inside
// testing/synctest. An address that is not from Servers leads to any member.
func (s *Server) Dial(_, address string, _ time.Duration) (net.Conn, error) {
	s.lock()
	defer s.unlock()
	member := slices.Index(memberAddresses[:], address)
	if member < 0 {
		member = s.nextMember()
	}
	return s.dial(nil, member%s.Members())
}

func (s *Server) dial(host *Host, member int) (net.Conn, error) {
	if s.closed || !s.cluster.Running(member) {
		return nil, &net.OpError{Op: "dial", Net: "zkmem", Err: syscall.ECONNREFUSED}
	}
	p := new(pipe)
	p.open(s, host, member, netip.AddrPort{})
	for _, d := range []*deadline{&p.reading, &p.writing} {
		d.at = core.Never
		d.alarm = host.newAlarm(func() {
			d.passed = true
			p.changed.Broadcast()
		})
	}
	return p, nil
}

// pipe is a net.Conn to the server with no goroutine behind it: a request is
// served within Write.
type pipe struct {
	stream
	read             int // how much of out
	reading, writing deadline
	closed           bool
}

// deadline goes by the server's alarms, which a simulation rings in a fixed order.
type deadline struct {
	alarm  alarm
	at     time.Duration
	passed bool
}

// wait blocks until something changes or d passes.
func (p *pipe) wait(d *deadline) {
	p.s.alarms.set(&d.alarm, d.at)
	p.s.settle()
	p.changed.Wait()
	p.s.now = time.Since(p.s.start)
	p.s.alarms.clear(&d.alarm)
}

func (p *pipe) failure(op string, err error) error {
	return &net.OpError{Op: op, Net: "zkmem", Err: err}
}

func (p *pipe) Read(b []byte) (int, error) {
	p.s.lock()
	defer p.s.unlock()
	for {
		switch {
		case p.closed:
			return 0, p.failure("read", net.ErrClosed)
		case p.reading.passed:
			return 0, p.failure("read", os.ErrDeadlineExceeded)
		case p.read < len(p.out):
			n := copy(b, p.out[p.read:])
			if p.read += n; p.read == len(p.out) {
				p.read = 0
				p.drained(p.out)
			}
			return n, nil
		case p.eof:
			return 0, io.EOF
		}
		p.wait(&p.reading)
	}
}

func (p *pipe) Write(b []byte) (int, error) {
	p.s.lock()
	defer p.s.unlock()
	for sent := 0; ; {
		switch {
		case p.closed:
			return sent, p.failure("write", net.ErrClosed)
		case p.writing.passed:
			return sent, p.failure("write", os.ErrDeadlineExceeded)
		case p.stuck != nil && (p.eof || p.reading.passed):
			// Were it to succeed, go-zookeeper would pick at random between sending and quitting.
			return sent, p.failure("write", syscall.EPIPE)
		case p.stuck == nil && sent == len(b):
			return sent, nil
		case p.stuck != nil || p.full():
			p.wait(&p.writing)
		default:
			chunk := b[sent:min(len(b), sent+maxIdleBuffer)]
			p.feed(chunk)
			p.s.settle()
			sent += len(chunk)
		}
	}
}

func (p *pipe) Close() error {
	p.s.lock()
	defer p.s.unlock()
	p.closed = true
	p.close()
	return nil
}

func (p *pipe) SetDeadline(t time.Time) error { return p.setDeadlines(t, &p.reading, &p.writing) }

func (p *pipe) SetReadDeadline(t time.Time) error { return p.setDeadlines(t, &p.reading) }

func (p *pipe) SetWriteDeadline(t time.Time) error { return p.setDeadlines(t, &p.writing) }

func (p *pipe) setDeadlines(t time.Time, deadlines ...*deadline) error {
	at := core.Never
	if !t.IsZero() {
		at = t.Sub(p.s.start)
	}
	p.s.mu.Lock()
	defer p.s.mu.Unlock()
	for _, d := range deadlines {
		d.at, d.passed = at, at <= p.s.now
	}
	p.changed.Broadcast()
	return nil
}

func (p *pipe) LocalAddr() net.Addr { return net.TCPAddrFromAddrPort(p.link.from) }

func (p *pipe) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(memberAddress(p.link.member)))
}

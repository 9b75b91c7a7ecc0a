package server

import (
	"net"
	"net/netip"
	"time"

	"github.com/zksim/zksim/internal/network"
)

const (
	readBuffer = 16 << 10
	lingerTime = 5 * time.Second // for a client to read what precedes a hang-up
)

// socket moves a stream's bytes over TCP. The goroutine that reads a request
// writes its reply, which saves a hand-over; only events need another.
type socket struct {
	s        *Server
	stream   *network.Stream
	conn     net.Conn
	flushing bool // some goroutine has taken on the writing
	spare    []byte
}

func serveSocket(s *Server, ln *listener, conn net.Conn) {
	defer conn.Close()
	s.loop.Lock()
	defer s.loop.Unlock()
	if ln.socket == nil {
		return
	}
	from := conn.RemoteAddr().(*net.TCPAddr).AddrPort()
	frames := newFrames(s, &s.local, ln.member, netip.AddrPortFrom(from.Addr().Unmap(), from.Port()))
	sock := &socket{s: s, stream: &frames.Stream, conn: conn}
	sock.stream.OnOutput = sock.flushSoon
	ln.open[sock] = struct{}{}
	defer delete(ln.open, sock)
	defer sock.stream.Close()

	buf := make([]byte, readBuffer)
	for {
		s.loop.Unlock()
		n, err := conn.Read(buf)
		s.loop.Lock()
		if err != nil {
			return
		}
		sock.serve(buf[:n])
	}
}

func (sock *socket) serve(requests []byte) {
	ours := !sock.flushing
	sock.flushing = true
	sock.stream.Feed(requests)
	sock.s.loop.Settle()
	if ours {
		sock.flush()
	}
	for sock.stream.Full() {
		sock.stream.Wait()
	}
}

func (sock *socket) flushSoon() {
	if sock.stream.AtEOF() {
		_ = sock.conn.SetWriteDeadline(time.Now().Add(lingerTime)) // It fails only if closed already.
	}
	if !sock.flushing {
		sock.flushing = true
		sock.s.ports.sockets.Go(func() {
			sock.s.loop.Lock()
			defer sock.s.loop.Unlock()
			sock.flush()
		})
	}
}

// flush writes all there is. It releases the lock meanwhile, so a client that
// does not read holds up nobody else.
func (sock *socket) flush() {
	for sock.stream.HasOutput() {
		out := sock.stream.TakeOutput(sock.spare)
		sock.s.loop.Unlock()
		_, err := sock.conn.Write(out)
		sock.s.loop.Lock()
		sock.spare = network.Reusable(out)
		if err != nil {
			sock.stream.Close()
		}
	}
	sock.flushing = false
	if sock.stream.AtEOF() {
		sock.conn.Close()
	}
}

package zkmem

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/zksim/zksim/internal/bubble"
)

const (
	readBuffer  = 16 << 10
	acceptPause = 10 * time.Millisecond // after a failure, such as too many open files
	lingerTime  = 5 * time.Second       // for a client to read what precedes a hang-up
)

// listener keeps its address while its member is stopped.
type listener struct {
	member int
	addr   net.Addr
	socket net.Listener // nil while stopped
	isOwn  bool         // Addr made it
	open   map[*socket]struct{}
}

// Listen serves TCP on address, until Close. On an ensemble it leads to the first member.
func (s *Server) Listen(address string) (net.Addr, error) { return s.Member(0).Listen(address) }

// Addr returns a loopback "host:port" of the server, and listens there on first
// use. It panics if it cannot. On an ensemble it leads to the first member.
func (s *Server) Addr() string { return s.Member(0).Addr() }

// Addrs returns the Addr of each member.
func (s *Server) Addrs() []string {
	addrs := make([]string, s.Members())
	for i := range addrs {
		addrs[i] = s.Member(i).Addr()
	}
	return addrs
}

// Listen serves TCP on address, until the server is closed.
func (m Member) Listen(address string) (net.Addr, error) {
	m.s.lock()
	defer m.s.unlock()
	ln, err := m.listen(address)
	if err != nil {
		return nil, err
	}
	return ln.addr, nil
}

// Addr returns a loopback "host:port" of the member, and listens there on
// first use. It panics if it cannot.
func (m Member) Addr() string {
	m.s.lock()
	defer m.s.unlock()
	for _, ln := range m.s.listeners {
		if ln.isOwn && ln.member == m.index {
			return ln.addr.String()
		}
	}
	ln, err := m.listen("127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	ln.isOwn = true
	return ln.addr.String()
}

func (m Member) listen(address string) (*listener, error) {
	ln := &listener{member: m.index, open: make(map[*socket]struct{})}
	if err := m.s.bind(ln, address); err != nil {
		return nil, err
	}
	if !m.s.cluster.Running(m.index) {
		ln.close()
	}
	m.s.listeners = append(m.s.listeners, ln)
	return ln, nil
}

func (s *Server) bind(ln *listener, address string) error {
	if s.closed {
		return errClosed
	}
	if bubble.Inside() {
		return errors.New("zkmem: TCP would hang inside testing/synctest; connect with Servers and Dial, or Connect")
	}
	bound, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("zkmem: %w", err)
	}
	ln.socket, ln.addr = bound, bound.Addr()
	s.sockets.Go(func() {
		for {
			conn, err := bound.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil {
				time.Sleep(acceptPause)
				continue
			}
			s.sockets.Go(func() { s.serveSocket(ln, conn) })
		}
	})
	return nil
}

func (ln *listener) close() {
	if ln.socket != nil {
		ln.socket.Close()
		ln.socket = nil
	}
	for sock := range ln.open {
		sock.conn.Close()
	}
}

// socket moves a stream's bytes over TCP. The goroutine that reads a request
// writes its reply, which saves a hand-over; only events need another.
type socket struct {
	stream
	conn     net.Conn
	flushing bool // some goroutine has taken on the writing
	spare    []byte
}

func (s *Server) serveSocket(ln *listener, conn net.Conn) {
	defer conn.Close()
	s.lock()
	defer s.unlock()
	if ln.socket == nil {
		return
	}
	sock := &socket{conn: conn}
	sock.onOutput = sock.flushSoon
	from := conn.RemoteAddr().(*net.TCPAddr).AddrPort()
	sock.open(s, nil, ln.member, netip.AddrPortFrom(from.Addr().Unmap(), from.Port()))
	ln.open[sock] = struct{}{}
	defer delete(ln.open, sock)
	defer sock.close()

	buf := make([]byte, readBuffer)
	for {
		s.unlock()
		n, err := conn.Read(buf)
		s.lock()
		if err != nil {
			return
		}
		ours := !sock.flushing
		sock.flushing = true
		sock.feed(buf[:n])
		if s.settle(); ours {
			sock.flush()
		}
		for sock.full() {
			sock.changed.Wait()
		}
	}
}

func (sock *socket) flushSoon() {
	if sock.eof {
		_ = sock.conn.SetWriteDeadline(time.Now().Add(lingerTime)) // It fails only if closed already.
	}
	if !sock.flushing {
		sock.flushing = true
		sock.s.sockets.Go(func() {
			sock.s.lock()
			defer sock.s.unlock()
			sock.flush()
		})
	}
}

// flush writes all there is. It releases the lock meanwhile, so a client that
// does not read holds up nobody else.
func (sock *socket) flush() {
	for len(sock.out) > 0 {
		out := sock.out
		sock.drained(sock.spare)
		sock.s.unlock()
		_, err := sock.conn.Write(out)
		sock.s.lock()
		if sock.spare = reusable(out); err != nil {
			sock.close()
		}
	}
	sock.flushing = false
	if sock.eof {
		sock.conn.Close()
	}
}

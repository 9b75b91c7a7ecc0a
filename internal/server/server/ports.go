package server

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/zksim/zksim/internal/client/bubble"
	"github.com/zksim/zksim/internal/server/port"
)

const acceptPause = 10 * time.Millisecond // after a failure, such as too many open files

// allMembers stands for every member in close.
const allMembers = -2

// Ports has a server's TCP listeners.
type Ports struct {
	s         *Server
	listeners []*listener
	open      map[net.Conn]int // the member of each
	sockets   sync.WaitGroup   // every goroutine that serves TCP
}

// listener keeps its address while its member is stopped.
type listener struct {
	member int
	addr   net.Addr
	port   *port.Reservation
	socket net.Listener // nil while stopped
	isOwn  bool         // Addr made it, and returns it again
	secure bool
}

// Listen serves a member on address, with the server's TLS unless plain is set.
func (p *Ports) Listen(member int, address string, plain bool) (net.Addr, error) {
	p.s.loop.Lock()
	defer p.s.loop.Unlock()
	ln, err := p.listen(member, address, plain)
	if err != nil {
		return nil, err
	}
	return ln.addr, nil
}

// Addr returns a loopback address of a member, and listens there on first use.
func (p *Ports) Addr(member int) (string, error) {
	p.s.loop.Lock()
	defer p.s.loop.Unlock()
	for _, ln := range p.listeners {
		if ln.isOwn && ln.member == member {
			return ln.addr.String(), nil
		}
	}
	ln, err := p.listen(member, "127.0.0.1:0", false)
	if err != nil {
		return "", err
	}
	ln.isOwn = true
	return ln.addr.String(), nil
}

func (p *Ports) listen(member int, address string, plain bool) (*listener, error) {
	if p.s.closed {
		return nil, ErrClosed
	}
	if bubble.Inside() {
		return nil, errors.New("zkmem: TCP would hang inside testing/synctest; connect with Servers and Dial, or Connect")
	}
	reserved, err := port.Reserve(address)
	if err != nil {
		return nil, fmt.Errorf("zkmem: %w", err)
	}
	ln := &listener{member: member, port: reserved, secure: p.s.cfg.TLS != nil && !plain}
	if err := p.bind(ln); err != nil {
		reserved.Release()
		return nil, err
	}
	if !p.s.cluster.Quorum().Running(member) {
		ln.close()
	}
	p.listeners = append(p.listeners, ln)
	return ln, nil
}

func (p *Ports) bind(ln *listener) error {
	bound, err := ln.port.Listen()
	if err != nil {
		return fmt.Errorf("zkmem: %w", err)
	}
	ln.socket, ln.addr = bound, bound.Addr()
	p.sockets.Go(func() { p.accept(ln, bound) })
	return nil
}

func (p *Ports) accept(ln *listener, bound net.Listener) {
	for {
		conn, err := bound.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(acceptPause)
		default:
			from := conn.RemoteAddr().(*net.TCPAddr).AddrPort()
			p.sockets.Go(func() { p.serve(conn, netip.AddrPortFrom(from.Addr().Unmap(), from.Port()), ln.member, ln.secure) })
		}
	}
}

// serve returns when conn has ended. from may be zero.
func (p *Ports) serve(conn net.Conn, from netip.AddrPort, member int, secure bool) {
	s := p.s
	defer conn.Close()
	s.loop.Lock()
	defer s.loop.Unlock()
	if !s.accepts(member) {
		return
	}
	p.track(conn, member)
	defer delete(p.open, conn)

	sock := &socket{s: s, conn: conn}
	if secure {
		if err := sock.startTLS(); err != nil {
			s.journal.refused(from, "TLS: "+err.Error())
			return
		}
	}
	if s.accepts(member) { // It may have stopped during the handshake.
		sock.run(newFrames(s, &s.local, member, from))
	}
}

// track has conn closed when its member stops.
func (p *Ports) track(conn net.Conn, member int) {
	if p.open == nil {
		p.open = make(map[net.Conn]int)
	}
	p.open[conn] = member
}

// dialTLS connects in memory. TLS needs a goroutine, so the server's end is served as a socket.
func (p *Ports) dialTLS(member int) (net.Conn, error) {
	if !p.s.accepts(member) {
		return nil, errRefused
	}
	client, near := net.Pipe()
	far, own := net.Pipe()
	// A pipe has no buffer, and both sides of TLS may write at once. Each relay holds one write.
	p.track(near, member)
	p.sockets.Go(func() { relay(far, near) })
	p.sockets.Go(func() {
		relay(near, far)
		p.s.loop.Lock()
		defer p.s.loop.Unlock()
		delete(p.open, near)
	})
	p.sockets.Go(func() { p.serve(own, netip.AddrPort{}, member, true) })
	return client, nil
}

func relay(to, from net.Conn) {
	_, _ = io.Copy(to, from) // However it ends, the other side sees a hang-up.
	to.Close()
}

func (p *Ports) close(member int) {
	for _, ln := range p.listeners {
		if ln.member == member || member == allMembers {
			ln.close()
		}
	}
	for conn, to := range p.open {
		if to == member || member == allMembers {
			conn.Close()
		}
	}
}

func (p *Ports) reopen(member int) error {
	var errs []error
	for _, ln := range p.listeners {
		if ln.member == member && ln.socket == nil {
			errs = append(errs, p.bind(ln))
		}
	}
	return errors.Join(errs...)
}

func (p *Ports) release() {
	for _, ln := range p.listeners {
		ln.port.Release()
	}
}

func (ln *listener) close() {
	if ln.socket != nil {
		ln.socket.Close()
		ln.socket = nil
	}
}

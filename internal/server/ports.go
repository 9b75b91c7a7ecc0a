package server

import (
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/zksim/zksim/internal/bubble"
)

const acceptPause = 10 * time.Millisecond // after a failure, such as too many open files

// Ports has a server's TCP listeners.
type Ports struct {
	s         *Server
	listeners []*listener
	sockets   sync.WaitGroup // every goroutine that serves TCP
}

// listener keeps its address while its member is stopped.
type listener struct {
	member int
	addr   net.Addr
	socket net.Listener // nil while stopped
	isOwn  bool         // Addr made it
	open   map[*socket]struct{}
}

// Listen serves a member on address.
func (p *Ports) Listen(member int, address string) (net.Addr, error) {
	p.s.loop.Lock()
	defer p.s.loop.Unlock()
	ln, err := p.listen(member, address)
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
	ln, err := p.listen(member, "127.0.0.1:0")
	if err != nil {
		return "", err
	}
	ln.isOwn = true
	return ln.addr.String(), nil
}

func (p *Ports) listen(member int, address string) (*listener, error) {
	ln := &listener{member: member, open: make(map[*socket]struct{})}
	if err := p.bind(ln, address); err != nil {
		return nil, err
	}
	if !p.s.cluster.Quorum().Running(member) {
		ln.close()
	}
	p.listeners = append(p.listeners, ln)
	return ln, nil
}

func (p *Ports) bind(ln *listener, address string) error {
	if p.s.closed {
		return ErrClosed
	}
	if bubble.Inside() {
		return errors.New("zkmem: TCP would hang inside testing/synctest; connect with Servers and Dial, or Connect")
	}
	bound, err := net.Listen("tcp", address)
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
			p.sockets.Go(func() { serveSocket(p.s, ln, conn) })
		}
	}
}

func (p *Ports) close(member int) {
	for _, ln := range p.listeners {
		if ln.member == member || member == allMembers {
			ln.close()
		}
	}
}

func (p *Ports) reopen(member int) error {
	var errs []error
	for _, ln := range p.listeners {
		if ln.member == member {
			errs = append(errs, p.bind(ln, ln.addr.String()))
		}
	}
	return errors.Join(errs...)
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

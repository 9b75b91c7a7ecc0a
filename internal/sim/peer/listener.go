package peer

import (
	"cmp"
	"maps"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/zksim/zksim/internal/server/network"
)

// listener is a net.Listener.
type listener struct {
	d        *Directory
	at       endpoint
	address  netip.AddrPort
	backlog  []*network.Pipe
	changed  sync.Cond
	deadline time.Time
}

// Listen opens a port of h. Port zero is any that is free.
func (d *Directory) Listen(h *network.Host, on netip.AddrPort) (net.Listener, error) {
	d.loop.Lock()
	defer d.loop.Unlock()
	at := endpoint{h, on.Port()}
	if at.port == 0 {
		at.port = d.freePort(h)
	}
	if d.listeners[at] != nil {
		return nil, os.NewSyscallError("bind", syscall.EADDRINUSE)
	}
	l := &listener{d: d, at: at, address: netip.AddrPortFrom(cmp.Or(on.Addr().Unmap(), netip.IPv4Unspecified()), at.port)}
	d.listeners[at], d.used = l, true
	return l, nil
}

// CloseListeners is for a host whose process has ended.
func (d *Directory) CloseListeners(h *network.Host) {
	d.loop.Hold()
	defer d.loop.Release()
	maps.DeleteFunc(d.listeners, func(at endpoint, _ *listener) bool { return at.host == h })
}

func (l *listener) isOpen() bool { return l.d.listeners[l.at] == l }

func (l *listener) Accept() (net.Conn, error) {
	l.d.loop.Lock()
	defer l.d.loop.Unlock()
	for {
		switch {
		case !l.isOpen():
			return nil, net.ErrClosed
		case !l.deadline.IsZero() && !time.Now().Before(l.deadline):
			return nil, os.ErrDeadlineExceeded
		case len(l.backlog) > 0:
			first := l.backlog[0]
			l.backlog = l.backlog[1:]
			return first, nil
		}
		l.d.loop.Wait(&l.changed)
	}
}

// SetDeadline limits Accept.
func (l *listener) SetDeadline(t time.Time) error {
	l.d.loop.Hold()
	defer l.d.loop.Release()
	l.deadline = t
	time.AfterFunc(time.Until(t), l.changed.Broadcast)
	return nil
}

func (l *listener) Close() error {
	backlog, wasOpen := l.withdraw()
	if !wasOpen {
		return net.ErrClosed
	}
	for _, conn := range backlog {
		conn.Close()
	}
	return nil
}

func (l *listener) withdraw() (backlog []*network.Pipe, wasOpen bool) {
	l.d.loop.Hold()
	defer l.d.loop.Release()
	l.changed.Broadcast() // Even if the end of the run has closed it: that wakes nobody.
	if !l.isOpen() {
		return nil, false
	}
	delete(l.d.listeners, l.at)
	return l.backlog, true
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.address) }

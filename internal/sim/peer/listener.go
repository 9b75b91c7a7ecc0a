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
	backlog  []*network.Socket
	changed  sync.Cond
	deadline *time.Timer // nil for none
	isLate   bool        // the deadline has passed
}

// Listen opens a port of h. Port zero is any that is free.
func (d *Directory) Listen(h *network.Host, on netip.AddrPort) (net.Listener, error) {
	d.loop.Lock()
	defer d.loop.Unlock()
	if !d.mayBind(h, on.Addr()) {
		return nil, os.NewSyscallError("bind", syscall.EADDRNOTAVAIL)
	}
	at := endpoint{host: h, port: on.Port()}
	if on.Addr().IsValid() && !on.Addr().Unmap().IsUnspecified() {
		at.iface = interfaceOf(on.Addr())
	}
	if at.port == 0 {
		at.port = d.freePort(h)
	}
	if d.isTaken(at) {
		return nil, os.NewSyscallError("bind", syscall.EADDRINUSE)
	}
	l := &listener{d: d, at: at, address: netip.AddrPortFrom(cmp.Or(on.Addr().Unmap(), netip.IPv4Unspecified()), at.port)}
	d.listeners[at], d.used = l, true
	return l, nil
}

// mayBind takes a name that is no process's for another name of h.
func (d *Directory) mayBind(h *network.Host, address netip.Addr) bool {
	owner := d.hostAt(address, h)
	return owner == h || owner == nil && d.names[address.Unmap()] != ""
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
		case l.isLate:
			return nil, os.ErrDeadlineExceeded
		case len(l.backlog) > 0 && l.backlog[0].Accept():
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
	l.stopDeadline()
	left := time.Until(t)
	l.isLate = !t.IsZero() && left <= 0
	l.changed.Broadcast()
	if left <= 0 {
		return nil
	}
	var timer *time.Timer
	timer = time.AfterFunc(left, func() {
		l.d.loop.Hold()
		defer l.d.loop.Release()
		l.isLate = l.isLate || l.deadline == timer
		l.changed.Broadcast()
	})
	l.deadline = timer
	return nil
}

func (l *listener) stopDeadline() {
	if l.deadline != nil {
		l.deadline.Stop()
		l.deadline = nil
	}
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

func (l *listener) withdraw() (backlog []*network.Socket, wasOpen bool) {
	l.d.loop.Hold()
	defer l.d.loop.Release()
	l.changed.Broadcast() // Even if the end of the run has closed it: that wakes nobody.
	l.stopDeadline()
	if !l.isOpen() {
		return nil, false
	}
	delete(l.d.listeners, l.at)
	return l.backlog, true
}

func (l *listener) Addr() net.Addr { return net.TCPAddrFromAddrPort(l.address) }

package net

import (
	"context"
	"errors"
	zksim "internal/synctest"
	"internal/zksim/agent"
	"net/netip"
	"os"
	"slices"
	"sync/atomic"
	"syscall"
	"time"
)

// A simulation's sockets are made where the real ones would be, so that all
// above is unchanged, and its connections are *TCPConn as libraries expect.

// zksimNetwork is part of goruntime.Hooks.
type zksimNetwork interface {
	Hostname() string
	Lookup(name string) netip.Addr
	Dial(ctx context.Context, to netip.AddrPort) (Conn, error)
	Listen(on netip.AddrPort) (Listener, error)
}

func zksimOwnNetwork() zksimNetwork {
	if agent.IsProgram {
		return zksimSimulator{}
	}
	return zksim.Hooks().(zksimNetwork)
}

var errZksimOnlyTCP = errors.New("a simulation has only TCP")

// zksimSocket stands in for the descriptor of a netFD.
type zksimSocket struct {
	conn        Conn
	listener    Listener
	closed      atomic.Bool
	userTimeout atomic.Int64 // from before it was connected, or for a listener to pass on
}

// zksimTCP is a connection to another process. One to ZooKeeper has no options.
type zksimTCP interface {
	CloseRead() error
	CloseWrite() error
	SetLinger(seconds int)
	SetReadBuffer(bytes int)
	SetWriteBuffer(bytes int)
	SetKeepAlive(bool)
	SetKeepAliveIdle(time.Duration)
	SetKeepAliveInterval(time.Duration)
	SetKeepAliveCount(int)
	SetUserTimeout(time.Duration)
}

type zksimControl = func(ctx context.Context, network, address string, c syscall.RawConn) error

func zksimOpen(ctx context.Context, network string, family int, local, remote sockaddr, control zksimControl) (*netFD, error) {
	address, _ := remote.(*TCPAddr)
	dials := address != nil
	if !dials {
		var isTCP bool
		address, isTCP = local.(*TCPAddr)
		if !isTCP && agent.IsProgram {
			agent.Refuse("it cannot open a " + network + " socket: " + errZksimOnlyTCP.Error())
		}
		if !isTCP {
			return nil, errZksimOnlyTCP
		}
	}
	fd := zksimFD(network, family)
	if control != nil {
		if err := control(ctx, fd.ctrlNetwork(), address.String(), newRawConn(fd)); err != nil {
			return nil, err
		}
	}
	if dials {
		conn, err := zksimOwnNetwork().Dial(ctx, address.AddrPort())
		if err != nil {
			return nil, zksimCause("connect", err)
		}
		fd.zksimConnect(conn, time.Duration(fd.zksim.userTimeout.Load()))
		return fd, nil
	}
	listener, err := zksimOwnNetwork().Listen(address.AddrPort())
	if err != nil {
		return nil, err
	}
	fd.zksim.listener, fd.laddr = listener, listener.Addr()
	return fd, nil
}

func zksimFD(network string, family int) *netFD {
	fd := &netFD{family: family, sotype: syscall.SOCK_STREAM, net: network, zksim: new(zksimSocket)}
	fd.pfd.Sysfd-- // Makes it invalid, whether the system's descriptors are signed or not.
	return fd
}

func (fd *netFD) zksimConnect(conn Conn, userTimeout time.Duration) {
	fd.zksim.conn, fd.laddr, fd.raddr = conn, conn.LocalAddr(), conn.RemoteAddr()
	if userTimeout != 0 {
		fd.zksim.setUserTimeout(userTimeout)
	}
}

// zksimCause gives an error the shape that it has when it comes from the named system call.
func zksimCause(call string, err error) error {
	if op, ok := err.(*OpError); ok {
		err = op.Err
	}
	if err == context.Canceled || err == context.DeadlineExceeded {
		return mapErr(err)
	}
	if _, ok := err.(syscall.Errno); ok {
		return os.NewSyscallError(call, err)
	}
	return err
}

func (fd *netFD) zksimAccept() (*netFD, error) {
	if fd.zksim == nil {
		return fd.accept()
	}
	conn, err := fd.zksim.listener.Accept()
	if err != nil {
		return nil, zksimCause("accept", err)
	}
	accepted := zksimFD(fd.net, fd.family)
	accepted.zksimConnect(conn, time.Duration(fd.zksim.userTimeout.Load()))
	return accepted, nil
}

func (s *zksimSocket) read(p []byte) (int, error) {
	if len(p) == 0 && !s.closed.Load() {
		return 0, nil
	}
	n, err := s.conn.Read(p)
	return n, zksimCause("read", err)
}

func (s *zksimSocket) write(p []byte) (int, error) {
	n, err := s.conn.Write(p)
	return n, zksimCause("write", err)
}

// zksimWriter is a connection of this package, or a type that embeds one.
type zksimWriter interface{ zksimNetFD() *netFD }

func (c *conn) zksimNetFD() *netFD {
	if !c.ok() || c.fd.zksim == nil {
		return nil
	}
	return c.fd
}

// zksimWritev is one write, so that nothing comes between the buffers.
func (fd *netFD) zksimWritev(v *Buffers) (int64, error) {
	n, err := fd.zksim.conn.Write(slices.Concat(*v...))
	v.consume(int64(n))
	if err != nil {
		err = &OpError{Op: "writev", Net: fd.net, Source: fd.laddr, Addr: fd.raddr, Err: zksimCause("writev", err)}
	}
	return int64(n), err
}

func (s *zksimSocket) close() error {
	switch {
	case s.closed.Swap(true):
		return ErrClosed
	case s.conn == nil:
		return s.listener.Close()
	}
	return s.conn.Close()
}

func (s *zksimSocket) shutdown(how int) error {
	conn, ok := s.conn.(zksimTCP)
	switch {
	case s.closed.Load():
		return ErrClosed
	case !ok:
		return nil
	case how == syscall.SHUT_RD:
		return zksimCause("shutdown", conn.CloseRead())
	}
	return zksimCause("shutdown", conn.CloseWrite())
}

// setDeadline applies one of Conn's three methods. A listener has only one deadline.
func (s *zksimSocket) setDeadline(set func(Conn, time.Time) error, t time.Time) error {
	switch {
	case s.closed.Load():
		return ErrClosed
	case s.conn == nil:
		return s.listener.(interface{ SetDeadline(time.Time) error }).SetDeadline(t)
	}
	return set(s.conn, t)
}

func zksimSetOption[T bool | int | time.Duration](s *zksimSocket, set func(zksimTCP, T), value T) error {
	if s.closed.Load() {
		return ErrClosed
	}
	if conn, ok := s.conn.(zksimTCP); ok {
		set(conn, value)
	}
	return nil
}

func (s *zksimSocket) setUserTimeout(d time.Duration) {
	s.userTimeout.Store(int64(d))
	zksimSetOption(s, zksimTCP.SetUserTimeout, d)
}

func zksimLookup(name string) (IP, error) {
	if name == "" {
		return nil, newDNSError(errNoSuchHost, name, "")
	}
	address, err := netip.ParseAddr(name)
	if err != nil {
		address = zksimOwnNetwork().Lookup(name)
	}
	return IP(address.AsSlice()).To16(), nil
}

func zksimLookupIPAddr(name string) ([]IPAddr, error) {
	ip, err := zksimLookup(name)
	if err != nil {
		return nil, err
	}
	return []IPAddr{{IP: ip}}, nil
}

func zksimLookupHost(name string) ([]string, error) {
	ip, err := zksimLookup(name)
	if err != nil {
		return nil, err
	}
	return []string{ip.String()}, nil
}

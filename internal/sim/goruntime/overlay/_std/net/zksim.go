package net

import (
	"context"
	"errors"
	zksim "internal/synctest"
	"io"
	"net/netip"
	"sync"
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

func zksimOwnNetwork() zksimNetwork { return zksim.Hooks().(zksimNetwork) }

var errZksimOnlyTCP = errors.New("a simulation has only TCP")

// zksimSocket stands in for the descriptor of a netFD.
type zksimSocket struct {
	conn     Conn
	listener Listener
	buffered []byte // read from conn on behalf of a raw read
	ended    error  // what conn returned with buffered
}

func zksimOpen(ctx context.Context, network string, local, remote sockaddr) (*netFD, error) {
	if to, ok := remote.(*TCPAddr); ok && to != nil {
		conn, err := zksimOwnNetwork().Dial(ctx, to.AddrPort())
		return zksimConnected(network, conn, err)
	}
	on, ok := local.(*TCPAddr)
	if !ok {
		return nil, errZksimOnlyTCP
	}
	listener, err := zksimOwnNetwork().Listen(on.AddrPort())
	if err != nil {
		return nil, err
	}
	return zksimFD(network, listener.Addr(), nil, &zksimSocket{listener: listener}), nil
}

func zksimConnected(network string, conn Conn, err error) (*netFD, error) {
	if err != nil {
		return nil, zksimCause(err)
	}
	return zksimFD(network, conn.LocalAddr(), conn.RemoteAddr(), &zksimSocket{conn: conn}), nil
}

func zksimFD(network string, local, remote Addr, socket *zksimSocket) *netFD {
	fd := &netFD{family: syscall.AF_INET, sotype: syscall.SOCK_STREAM, net: network, laddr: local, raddr: remote, zksim: socket}
	fd.pfd.Sysfd-- // Makes it invalid, whether the system's descriptors are signed or not.
	return fd
}

// zksimCause unwraps an error that this package is about to wrap.
func zksimCause(err error) error {
	if op, ok := err.(*OpError); ok {
		err = op.Err
	}
	if err == context.Canceled || err == context.DeadlineExceeded {
		return mapErr(err)
	}
	return err
}

func (fd *netFD) zksimAccept() (*netFD, error) {
	if fd.zksim == nil {
		return fd.accept()
	}
	conn, err := fd.zksim.listener.Accept()
	return zksimConnected(fd.net, conn, err)
}

func (s *zksimSocket) read(p []byte) (int, error) {
	if len(s.buffered) > 0 {
		n := copy(p, s.buffered)
		s.buffered = s.buffered[n:]
		return n, nil
	}
	n, err := s.conn.Read(p)
	return n, zksimCause(err)
}

func (s *zksimSocket) write(p []byte) (int, error) {
	n, err := s.conn.Write(p)
	return n, zksimCause(err)
}

func (s *zksimSocket) close() error {
	if s.conn == nil {
		return s.listener.Close()
	}
	return s.conn.Close()
}

func (s *zksimSocket) shutdown(how int) error {
	if conn, ok := s.conn.(interface{ CloseWrite() error }); ok && how == syscall.SHUT_WR {
		return conn.CloseWrite()
	}
	return nil
}

func (s *zksimSocket) setDeadline(t time.Time) error {
	if s.conn == nil {
		return s.listener.(interface{ SetDeadline(time.Time) error }).SetDeadline(t)
	}
	return s.conn.SetDeadline(t)
}

// zksimRawReads has the socket behind each descriptor that a raw read has been given.
var (
	zksimRawReads sync.Map
	zksimLastFD   atomic.Uint32
)

func init() {
	syscall.ZksimRead = func(fd int, p []byte) (int, error) {
		found, ok := zksimRawReads.Load(fd)
		if !ok {
			return -1, syscall.EBADF
		}
		switch s := found.(*zksimSocket); {
		case len(s.buffered) > 0:
			return s.read(p)
		case s.ended == io.EOF:
			return 0, nil
		}
		return -1, syscall.EAGAIN
	}
}

// rawRead serves a library that calls syscall.Read itself.
func (s *zksimSocket) rawRead(try func(fd uintptr) (done bool)) error {
	fd := syscall.ZksimFirstFD + int(zksimLastFD.Add(1)%syscall.ZksimFirstFD)
	zksimRawReads.Store(fd, s)
	defer zksimRawReads.Delete(fd)
	for !try(uintptr(fd)) {
		if len(s.buffered) > 0 || s.ended != nil {
			return errors.New("a simulation's connection can be read raw only with syscall.Read")
		}
		buffer := make([]byte, 4<<10)
		n, err := s.read(buffer)
		if err != nil && err != io.EOF {
			return err
		}
		s.buffered, s.ended = buffer[:n], err
	}
	return nil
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

func zksimInterfaceAddrs() ([]Addr, error) {
	own, err := zksimLookup(zksimOwnNetwork().Hostname())
	return []Addr{&IPNet{IPv4(127, 0, 0, 1), CIDRMask(8, 32)}, &IPNet{own, CIDRMask(8, 32)}}, err
}

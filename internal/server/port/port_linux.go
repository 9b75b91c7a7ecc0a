package port

import (
	"errors"
	"net"
	"os"
	"sync"
	"syscall"
)

// hold binds a socket that never listens, and fills in addr's port. With SO_REUSEADDR a listener can still bind beside it.
func hold(addr *net.TCPAddr) (release func(), err error) {
	family, sockaddr := sockaddrOf(addr)
	fd, err := syscall.Socket(family, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, os.NewSyscallError("socket", err)
	}
	release = sync.OnceFunc(func() { syscall.Close(fd) })
	port, err := bind(fd, sockaddr)
	if err != nil {
		release()
		return nil, os.NewSyscallError("bind", err)
	}
	addr.Port = port
	return release, nil
}

func sockaddrOf(addr *net.TCPAddr) (family int, sockaddr syscall.Sockaddr) {
	if addr.IP == nil || addr.IP.IsUnspecified() {
		return syscall.AF_INET, &syscall.SockaddrInet4{Port: addr.Port}
	}
	if ip := addr.IP.To4(); ip != nil {
		return syscall.AF_INET, &syscall.SockaddrInet4{Port: addr.Port, Addr: [4]byte(ip)}
	}
	inet6 := &syscall.SockaddrInet6{Port: addr.Port, Addr: [16]byte(addr.IP)}
	if zone, err := net.InterfaceByName(addr.Zone); err == nil {
		inet6.ZoneId = uint32(zone.Index)
	}
	return syscall.AF_INET6, inet6
}

func bind(fd int, sockaddr syscall.Sockaddr) (port int, err error) {
	if err := syscall.SetsockoptInt(fd, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1); err != nil {
		return 0, err
	}
	if err := syscall.Bind(fd, sockaddr); err != nil {
		return 0, err
	}
	bound, err := syscall.Getsockname(fd)
	if err != nil {
		return 0, err
	}
	if inet4, ok := bound.(*syscall.SockaddrInet4); ok {
		return inet4.Port, nil
	}
	return bound.(*syscall.SockaddrInet6).Port, nil
}

// listener shuts its socket down as it closes. A child process that is between fork and exec has
// a copy, which would otherwise go on listening and keep the next listener out.
type listener struct{ *net.TCPListener }

func closingAtOnce(ln *net.TCPListener) net.Listener { return listener{ln} }

func (ln listener) Close() error {
	if raw, err := ln.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = syscall.Shutdown(int(fd), syscall.SHUT_RD) }) // They fail only if it is closed already.
	}
	return ln.TCPListener.Close()
}

func (ln listener) Accept() (net.Conn, error) {
	conn, err := ln.TCPListener.Accept()
	if errors.Is(err, syscall.EINVAL) { // It has been shut down.
		return nil, net.ErrClosed
	}
	return conn, err
}

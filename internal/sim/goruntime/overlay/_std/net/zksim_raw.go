package net

import (
	"errors"
	"internal/poll"
	"io"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

// This file is syscall.RawConn for a simulation's sockets.

// zksimPoller is any of a simulation's connections.
type zksimPoller interface {
	Poll(wait bool) (isReadable bool, err error)
}

// zksimRawRead is one call of RawConn.Read.
type zksimRawRead struct {
	conn    Conn
	hasRead bool
}

// zksimRawReads has them by the descriptors that they have been given.
var (
	zksimRawReads sync.Map
	zksimLastFD   atomic.Uint32
)

func init() {
	syscall.ZksimRead = func(fd int, p []byte) (int, error) {
		if found, ok := zksimRawReads.Load(fd); ok {
			return found.(*zksimRawRead).read(p)
		}
		return -1, syscall.EBADF
	}
}

// read does not block.
func (r *zksimRawRead) read(p []byte) (int, error) {
	r.hasRead = true
	if isReadable, _ := r.conn.(zksimPoller).Poll(false); !isReadable {
		return -1, syscall.EAGAIN
	}
	n, err := r.conn.Read(p)
	if err == nil || err == io.EOF {
		return n, nil
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		return -1, errno
	}
	return -1, syscall.EAGAIN
}

// zksimRawRead serves a library that calls syscall.Read itself.
func (fd *netFD) zksimRawRead(try func(fd uintptr) (done bool)) error {
	r := &zksimRawRead{conn: fd.zksim.conn}
	number := syscall.ZksimFirstFD + int(zksimLastFD.Add(1)%syscall.ZksimFirstFD)
	zksimRawReads.Store(number, r)
	defer zksimRawReads.Delete(number)
	for wait := false; ; wait = true {
		if _, err := r.conn.(zksimPoller).Poll(wait); err != nil {
			return &OpError{Op: "raw-read", Net: fd.net, Source: fd.laddr, Addr: fd.raddr, Err: zksimCause("read", err)}
		}
		r.hasRead = false
		if try(uintptr(number)) {
			return nil
		}
		if wait && !r.hasRead {
			return errors.New("a simulation's connection can be read raw only with syscall.Read")
		}
	}
}

// zksimRawControl lends f a real socket that is never connected, since f may make any
// system call. Of the options that it sets, only TCP_USER_TIMEOUT is carried over.
func (fd *netFD) zksimRawControl(f func(fd uintptr)) error {
	const tcpUserTimeout = 18 // On Linux.
	if fd.zksim.closed.Load() {
		return &OpError{Op: "raw-control", Net: fd.net, Addr: fd.laddr, Err: ErrClosed}
	}
	spare, err := sysSocket(fd.family, syscall.SOCK_STREAM, 0)
	if err != nil {
		return &OpError{Op: "raw-control", Net: fd.net, Addr: fd.laddr, Err: err}
	}
	defer poll.CloseFunc(spare)
	if runtime.GOOS != "linux" {
		f(uintptr(spare))
		return nil
	}
	before := time.Duration(fd.zksim.userTimeout.Load())
	syscall.SetsockoptInt(spare, syscall.IPPROTO_TCP, tcpUserTimeout, int(before.Milliseconds()))
	f(uintptr(spare))
	if millis, err := syscall.GetsockoptInt(spare, syscall.IPPROTO_TCP, tcpUserTimeout); err == nil {
		fd.zksim.setUserTimeout(time.Duration(millis) * time.Millisecond)
	}
	return nil
}

package net

import (
	"context"
	"internal/byteorder"
	zksim "internal/synctest"
	"internal/zksim/agent"
	"internal/zksim/record"
	"io"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"time"
)

// zksimSimulator is the network of a program. Its sockets are in the simulator.
type zksimSimulator struct{}

func (zksimSimulator) Hostname() string { return zksim.OwnHost().Hostname() }

func (zksimSimulator) Lookup(name string) netip.Addr {
	address, _ := netip.AddrFromSlice(agent.Call(record.Lookup, 0, 0, []byte(name)).Data)
	return address
}

func (zksimSimulator) Dial(ctx context.Context, to netip.AddrPort) (Conn, error) {
	address, _ := to.MarshalBinary()
	id, answered := agent.Ask(record.Dial, 0, 0, address)
	select {
	case answer := <-answered:
		return zksimOpened(answer)
	case <-ctx.Done():
	}
	agent.Tell(record.Cancel, id, 0, nil)
	go func() {
		if conn, err := zksimOpened(<-answered); err == nil {
			conn.Close()
		}
	}()
	return nil, ctx.Err()
}

func (zksimSimulator) Listen(on netip.AddrPort) (Listener, error) {
	address, _ := on.MarshalBinary()
	socket, err := zksimOpened(agent.Call(record.Listen, 0, 0, address))
	if err != nil {
		return nil, os.NewSyscallError("bind", err)
	}
	return socket, nil
}

// zksimRemote is a connection or a listener. If one cannot be opened, only the error may be used.
type zksimRemote struct {
	handle           int32
	local, remote    *TCPAddr
	reading, writing sync.Mutex
	readBy, writeBy  int64
	unread           []byte
	readError        error // that has been met, but not returned
	credit           agent.Credit
	closed           bool
}

func zksimOpened(answer agent.Answer) (*zksimRemote, error) {
	if answer.Value < 0 {
		return nil, zksimFailure(answer.Value)
	}
	var local, remote netip.AddrPort
	split := 1 + answer.Data[0]
	local.UnmarshalBinary(answer.Data[1:split])
	remote.UnmarshalBinary(answer.Data[split:])
	return &zksimRemote{
		handle: int32(answer.Value), local: TCPAddrFromAddrPort(local), remote: TCPAddrFromAddrPort(remote),
		readBy: record.Never, writeBy: record.Never,
	}, nil
}

func zksimFailure(value int64) error {
	switch {
	case value >= 0:
		return nil
	case value == record.EOF:
		return io.EOF
	case value == record.Closed:
		return ErrClosed
	case value == record.DeadlineExceeded:
		return os.ErrDeadlineExceeded
	}
	return syscall.Errno(-value)
}

// poll needs s.reading.
func (s *zksimRemote) poll(wait bool) (isReadable bool, _ error) {
	switch {
	case s.closed:
		return false, ErrClosed
	case s.readBy <= agent.Now():
		return false, os.ErrDeadlineExceeded
	case len(s.unread) > 0 || s.readError != nil:
		return true, nil
	}
	answer := agent.Call(record.Read, s.handle, zksimNumber(wait), nil)
	err := zksimFailure(answer.Value)
	if err == ErrClosed || err == os.ErrDeadlineExceeded {
		return false, err
	}
	s.unread, s.readError = answer.Data, err
	return len(s.unread) > 0 || err != nil, nil
}

func (s *zksimRemote) Poll(wait bool) (isReadable bool, _ error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	return s.poll(wait)
}

func (s *zksimRemote) Read(p []byte) (n int, err error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	if _, err := s.poll(true); err != nil {
		return 0, err
	}
	n, err = copy(p, s.unread), s.readError
	s.unread, s.readError = s.unread[n:], nil
	return n, err
}

func (s *zksimRemote) Write(p []byte) (int, error) {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.closed {
		return 0, ErrClosed
	}
	if s.credit.Spend(s.handle, len(p)) && agent.Now() < s.writeBy {
		agent.Tell(record.Write, s.handle, 0, p)
		return len(p), nil
	}
	answer := agent.Call(record.Write, s.handle, 0, p)
	return int(byteorder.LEUint64(answer.Data)), zksimFailure(answer.Value)
}

func (s *zksimRemote) Accept() (Conn, error) {
	return zksimOpened(agent.Call(record.Accept, s.handle, 0, nil))
}

func (s *zksimRemote) Close() error {
	if len(s.unread) > 0 { // The kernel would still have it, and so send a reset.
		s.SetLinger(0)
	}
	s.set(record.Close, 0)
	s.closed = true
	agent.Forget(s.handle)
	return nil
}

func (s *zksimRemote) CloseRead() error {
	return zksimFailure(agent.Call(record.CloseRead, s.handle, 0, nil).Value)
}

func (s *zksimRemote) CloseWrite() error {
	s.credit.Cancel()
	return zksimFailure(agent.Call(record.CloseWrite, s.handle, 0, nil).Value)
}

func (s *zksimRemote) set(op record.Op, value int64) { agent.Tell(op, s.handle, value, nil) }

func (s *zksimRemote) setDeadline(op record.Op, at *int64, t time.Time) error {
	next := int64(record.Never)
	if !t.IsZero() {
		next = agent.Now() + min(int64(time.Until(t)), record.Never-agent.Now())
	}
	if next != *at {
		*at = next
		s.set(op, next)
	}
	return nil
}

func (s *zksimRemote) SetReadDeadline(t time.Time) error {
	return s.setDeadline(record.SetReadDeadline, &s.readBy, t)
}

func (s *zksimRemote) SetWriteDeadline(t time.Time) error {
	return s.setDeadline(record.SetWriteDeadline, &s.writeBy, t)
}

func (s *zksimRemote) SetDeadline(t time.Time) error {
	s.SetReadDeadline(t)
	return s.SetWriteDeadline(t)
}

func (s *zksimRemote) SetWriteBuffer(bytes int) {
	s.credit.Cancel()
	s.set(record.SetWriteBuffer, int64(bytes))
}

func (s *zksimRemote) SetLinger(seconds int)   { s.set(record.SetLinger, int64(seconds)) }
func (s *zksimRemote) SetReadBuffer(bytes int) { s.set(record.SetReadBuffer, int64(bytes)) }
func (s *zksimRemote) SetKeepAlive(on bool)    { s.set(record.SetKeepAlive, zksimNumber(on)) }
func (s *zksimRemote) SetKeepAliveCount(n int) { s.set(record.SetKeepAliveCount, int64(n)) }

func (s *zksimRemote) SetKeepAliveIdle(d time.Duration) { s.set(record.SetKeepAliveIdle, int64(d)) }
func (s *zksimRemote) SetUserTimeout(d time.Duration)   { s.set(record.SetUserTimeout, int64(d)) }

func (s *zksimRemote) SetKeepAliveInterval(d time.Duration) {
	s.set(record.SetKeepAliveInterval, int64(d))
}

func (s *zksimRemote) Addr() Addr       { return s.local }
func (s *zksimRemote) LocalAddr() Addr  { return s.local }
func (s *zksimRemote) RemoteAddr() Addr { return s.remote }

func zksimNumber(is bool) int64 {
	if is {
		return 1
	}
	return 0
}

package network

import (
	"cmp"
	"net/netip"
	"syscall"

	"github.com/zksim/zksim/internal/server/loop"
)

// Socket is a process's net.Conn to another, which behaves as TCP does on Linux.
// Its methods take the loop's lock.
type Socket struct {
	conn
	end *peerEnd
}

func newSocket(e *peerEnd, local, remote netip.AddrPort) *Socket {
	s := &Socket{end: e}
	s.init(e.host(), &e.changed, local, remote, s)
	return s
}

// DescribeTimer is for [loop.Describer].
func (s *Socket) DescribeTimer(*loop.Timer) string { return "reaches the deadline of a connection" }

// Accept hands s to its process, unless that is paused. Until then, closing s resets
// the connection. The caller holds the lock.
func (s *Socket) Accept() bool {
	if s.end.host().timers.Paused() {
		return false
	}
	s.end.wakeListener = nil
	return true
}

func (s *Socket) Read(b []byte) (int, error) {
	s.loop.Lock()
	defer s.loop.Unlock()
	if err := s.await("read", &s.reading, s.end.isReadable); err != nil {
		return 0, err
	}
	return s.end.read(b)
}

// Poll reports whether a Read would return at once. If asked, it waits for that.
func (s *Socket) Poll(wait bool) (bool, error) { return s.poll(wait, s.end.isReadable) }

func (s *Socket) Write(b []byte) (int, error) {
	s.loop.Lock()
	defer s.loop.Unlock()
	if err := s.beginWrite(); err != nil {
		return 0, err
	}
	defer s.endWrite()
	e := s.end
	isReady := func() bool { return len(b) == 0 || !e.isFull() || !e.canSend() }
	for sent, cut := 0, 0; ; {
		if err := s.await("write", &s.writing, isReady); err != nil {
			return sent, err
		}
		if !e.canSend() {
			return sent, Failure("write", cmp.Or[error](e.takePending(), syscall.EPIPE))
		}
		if len(b) == 0 {
			return 0, nil
		}
		if sent == 0 {
			cut = e.planWrite(len(b))
		}
		next := min(len(b), sent+burst)
		if sent < cut {
			next = min(next, cut)
		}
		e.send(b[sent:next], cut > 0 && sent == cut)
		sent = next
		if sent == len(b) {
			return sent, nil
		}
	}
}

// Room is as that of a [Pipe].
func (s *Socket) Room() int {
	s.loop.Hold()
	defer s.loop.Release()
	if s.closed || s.midWrite || !s.end.canSend() {
		return 0
	}
	return s.end.room()
}

// Close sends a FIN, or a reset if there is unread data.
func (s *Socket) Close() error {
	s.loop.Lock()
	defer s.loop.Unlock()
	s.closed = true
	s.end.close()
	s.changed.Broadcast()
	return nil
}

// CloseWrite tells the other process that no more will come.
func (s *Socket) CloseWrite() error { return s.shutdown(s.end.finish) }

// CloseRead makes Read return io.EOF where it would wait. The other process is not told.
func (s *Socket) CloseRead() error { return s.shutdown(func() { s.end.readShut = true }) }

func (s *Socket) shutdown(shut func()) error {
	s.loop.Lock()
	defer s.loop.Unlock()
	if !s.end.isConnected() {
		return Failure("close", syscall.ENOTCONN)
	}
	shut()
	s.changed.Broadcast()
	return nil
}

package network

import (
	"cmp"
	"time"
)

// What Go asks for in place of zero.
const (
	goKeepAliveTime  = 15 * time.Second
	goKeepAliveCount = 9
)

func (s *Socket) configure(change func(*peerEnd)) {
	s.loop.Lock()
	defer s.loop.Unlock()
	s.end.timeouts.skipAnsweredProbes()
	change(s.end)
	s.end.timeouts.review()
}

// SetLinger with zero makes Close reset the connection.
func (s *Socket) SetLinger(seconds int) {
	s.configure(func(e *peerEnd) { e.abortOnClose = seconds == 0 })
}

// SetReadBuffer is SO_RCVBUF.
func (s *Socket) SetReadBuffer(bytes int) {
	s.configure(func(e *peerEnd) {
		e.receiveBuffer = bufferSize(bytes)
		e.far.wake()
	})
}

// SetWriteBuffer is SO_SNDBUF.
func (s *Socket) SetWriteBuffer(bytes int) {
	s.configure(func(e *peerEnd) {
		e.sendBuffer = bufferSize(bytes)
		e.wake()
	})
}

// bufferSize is twice what was asked for, within limits, as on Linux.
func bufferSize(asked int) int { return 2 * min(max(asked, 2<<10), 4<<20) }

// SetKeepAlive is SO_KEEPALIVE.
func (s *Socket) SetKeepAlive(on bool) {
	s.configure(func(e *peerEnd) { e.timeouts.keepAlive.Enable = on })
}

// SetKeepAliveIdle sets the time before the first probe. As in net.KeepAliveConfig,
// zero is Go's default, and less changes nothing.
func (s *Socket) SetKeepAliveIdle(d time.Duration) {
	if d >= 0 {
		s.configure(func(e *peerEnd) { e.timeouts.keepAlive.Idle = keepAliveTime(d) })
	}
}

// SetKeepAliveInterval is SetKeepAliveIdle for the time between probes.
func (s *Socket) SetKeepAliveInterval(d time.Duration) {
	if d >= 0 {
		s.configure(func(e *peerEnd) { e.timeouts.keepAlive.Interval = keepAliveTime(d) })
	}
}

// SetKeepAliveCount is SetKeepAliveIdle for the number of probes.
func (s *Socket) SetKeepAliveCount(n int) {
	if n >= 0 {
		s.configure(func(e *peerEnd) { e.timeouts.keepAlive.Count = cmp.Or(n, goKeepAliveCount) })
	}
}

// keepAliveTime is in whole seconds, and no more than Linux takes.
func keepAliveTime(d time.Duration) time.Duration {
	const longest = 32767 * time.Second
	return (min(cmp.Or(d, goKeepAliveTime), longest) + time.Second - 1).Truncate(time.Second)
}

// SetUserTimeout is TCP_USER_TIMEOUT: how long the far end may be silent, in place of a count of attempts.
func (s *Socket) SetUserTimeout(d time.Duration) {
	s.configure(func(e *peerEnd) { e.timeouts.userTimeout = d })
}

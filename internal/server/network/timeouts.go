package network

import (
	"net"
	"syscall"
	"time"

	"github.com/zksim/zksim/internal/server/loop"
)

// Linux doubles the wait after each retransmission, and so gives up after 924.6 s.
const (
	firstRetransmitWait   = 200 * time.Millisecond
	longestRetransmitWait = 120 * time.Second
	maxRetransmits        = 15
)

// linuxKeepAlive is what a socket has until Go sets its own defaults.
var linuxKeepAlive = net.KeepAliveConfig{Idle: 2 * time.Hour, Interval: 75 * time.Second, Count: 9}

// timeouts ends a connection whose far end does not answer. While that answers
// there is no timer: probes and acknowledgements are taken as exchanged.
type timeouts struct {
	end         *peerEnd
	timer       loop.Timer
	keepAlive   net.KeepAliveConfig
	userTimeout time.Duration // zero for none
	heardAt     time.Duration // when the far end last answered

	impaired     bool // the far end does not answer, and the rest of the fields count
	unacked      bool // the attempts are retransmissions, and not keep-alive probes
	unackedSince time.Duration
	attempts     int
	attemptedAt  time.Duration
}

func (t *timeouts) init(e *peerEnd) {
	t.end, t.keepAlive = e, linuxKeepAlive
	t.heardAt = t.now()
	t.timer = e.host().Timer(t.fire, t)
	t.timer.IgnoresPause = true // It is the kernel's.
}

func (t *timeouts) now() time.Duration { return t.end.host().loop.Now() }

// isSilent is true while no packet gets there and back.
func (t *timeouts) isSilent() bool {
	e := t.end
	return e.far.host().vanished || e.link.Stall(Up) == Silent || e.link.Stall(Down) == Silent
}

// review follows every change in the link, in either end, or in the options.
func (t *timeouts) review() {
	e := t.end
	impaired := e.state == established && (t.isSilent() || e.far.state == forgotten)
	switch {
	case impaired && !t.impaired:
		t.skipAnsweredProbes()
		t.impaired, t.unacked, t.attempts = true, false, 0
		if e.queue().len() > 0 || e.lost > 0 || len(e.far.received) > e.far.receiveBuffer {
			t.awaitAck()
		}
	case !impaired && t.impaired:
		t.impaired, t.heardAt = false, t.now()
	}
	e.host().loop.Set(&t.timer, t.next())
}

// skipAnsweredProbes brings heardAt up to date on a healthy link.
func (t *timeouts) skipAnsweredProbes() {
	if !t.impaired && t.keepAlive.Enable {
		t.heardAt += (t.now() - t.heardAt).Truncate(t.keepAlive.Idle)
	}
}

func (t *timeouts) awaitAck() {
	t.unacked, t.unackedSince = true, t.now()
	t.attempts, t.attemptedAt = 0, t.now()
}

func (t *timeouts) noteSent() {
	t.review()
	switch {
	case !t.impaired:
		t.heardAt = t.now()
	case !t.unacked:
		t.awaitAck()
		t.review()
	}
}

func (t *timeouts) noteReceived() {
	t.heardAt = t.now()
	if !t.unacked {
		t.attempts = 0
	}
	t.review()
}

// next is the time of the next attempt, or of giving up.
func (t *timeouts) next() time.Duration {
	e := t.end
	var at time.Duration
	switch {
	case !t.impaired:
		return loop.Never
	case t.unacked:
		at = t.attemptedAt + min(firstRetransmitWait<<min(t.attempts, maxRetransmits), longestRetransmitWait)
		if t.userTimeout > 0 {
			at = min(at, t.unackedSince+t.userTimeout)
		}
	case !t.keepAlive.Enable || e.orphaned || !e.isConnected():
		return loop.Never
	case t.attempts == 0:
		at = t.heardAt + t.keepAlive.Idle
	default:
		at = t.attemptedAt + t.keepAlive.Interval
	}
	return max(at, t.now())
}

func (t *timeouts) givesUp() bool {
	switch {
	case t.unacked && t.userTimeout > 0:
		return t.now() >= t.unackedSince+t.userTimeout
	case t.unacked:
		return t.attempts >= maxRetransmits
	case t.userTimeout > 0:
		return t.attempts > 0 && t.now() >= t.heardAt+t.userTimeout
	}
	return t.attempts >= t.keepAlive.Count
}

func (t *timeouts) drawsReset() bool { return t.end.far.state == forgotten && !t.isSilent() }

func (t *timeouts) fire() {
	switch e := t.end; {
	case t.givesUp():
		e.dropQueue()
		e.end(forgotten, syscall.ETIMEDOUT)
	case t.drawsReset():
		e.receiveReset()
	default:
		t.attempts++
		t.attemptedAt = t.now()
		t.review()
	}
}

// DescribeTimer is for [loop.Describer]. An attempt that gets no answer is no step.
func (t *timeouts) DescribeTimer(*loop.Timer) string {
	switch {
	case t.givesUp() && t.unacked:
		return "gives up a connection: what it sent was never acknowledged"
	case t.givesUp():
		return "gives up a connection: its keep-alive probes got no answer"
	case t.drawsReset() && t.unacked:
		return "retransmits on a connection that the other end has lost, and gets a reset"
	case t.drawsReset():
		return "sends a keep-alive probe on a connection that the other end has lost, and gets a reset"
	}
	return ""
}

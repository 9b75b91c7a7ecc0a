package network

import (
	"net"
	"net/netip"
	"os"
	"sync"
	"time"

	"github.com/zksim/zksim/internal/server/loop"
)

// conn is what a [Pipe] and a [Socket] have in common: addresses, deadlines, and the waits of their callers.
type conn struct {
	loop             *loop.Loop
	changed          *sync.Cond
	local, remote    netip.AddrPort
	reading, writing deadline
	closed           bool
	midWrite         bool // a Write has begun, and others must wait for its end
}

// deadline goes by the loop's timers, which a simulation fires in a fixed order.
type deadline struct {
	timer   loop.Timer // set only while somebody waits
	at      time.Duration
	passed  bool
	waiters int
}

func (c *conn) init(h *Host, changed *sync.Cond, local, remote netip.AddrPort, owner loop.Describer) {
	c.loop, c.changed, c.local, c.remote = h.loop, changed, local, remote
	for _, d := range []*deadline{&c.reading, &c.writing} {
		d.at = loop.Never
		d.timer = h.Timer(func() {
			d.passed = true
			changed.Broadcast()
		}, owner)
	}
}

// Failure wraps err as the net package would.
func Failure(op string, err error) error { return &net.OpError{Op: op, Net: "zkmem", Err: err} }

// await blocks until isReady, unless c is closed or d passes first.
func (c *conn) await(op string, d *deadline, isReady func() bool) error {
	if d.at <= c.loop.Now() && d.waiters == 0 { // It had no timer.
		d.passed = true
	}
	for {
		switch {
		case c.closed:
			return Failure(op, net.ErrClosed)
		case d.passed:
			return Failure(op, os.ErrDeadlineExceeded)
		case isReady():
			return nil
		}
		c.wait(d)
	}
}

func (c *conn) poll(wait bool, isReadable func() bool) (bool, error) {
	c.loop.Lock()
	defer c.loop.Unlock()
	err := c.await("read", &c.reading, func() bool { return !wait || isReadable() })
	return err == nil && isReadable(), err
}

// wait blocks until something changes or d passes.
func (c *conn) wait(d *deadline) {
	d.waiters++
	defer c.stopWaiting(d) // Its goroutine may be killed.
	c.loop.Set(&d.timer, d.at)
	c.loop.Settle()
	c.loop.Wait(c.changed)
}

func (c *conn) stopWaiting(d *deadline) {
	d.waiters--
	if d.waiters == 0 {
		c.loop.Clear(&d.timer)
	}
}

// beginWrite waits for the Write before it, so that no two are interleaved.
func (c *conn) beginWrite() error {
	if err := c.await("write", &c.writing, func() bool { return !c.midWrite }); err != nil {
		return err
	}
	c.midWrite = true
	return nil
}

func (c *conn) endWrite() {
	c.midWrite = false
	if c.writing.waiters > 0 {
		c.changed.Broadcast()
	}
}

// SetDeadline is for net.Conn.
func (c *conn) SetDeadline(t time.Time) error { return c.setDeadlines(t, &c.reading, &c.writing) }

// SetReadDeadline is for net.Conn.
func (c *conn) SetReadDeadline(t time.Time) error { return c.setDeadlines(t, &c.reading) }

// SetWriteDeadline is for net.Conn.
func (c *conn) SetWriteDeadline(t time.Time) error { return c.setDeadlines(t, &c.writing) }

// setDeadlines reads t on the caller's wall clock, which need not be the loop's.
func (c *conn) setDeadlines(t time.Time, deadlines ...*deadline) error {
	at, passed := loop.Never, false
	if !t.IsZero() {
		now, left := time.Since(c.loop.Start()), time.Until(t)
		at, passed = now+min(left, loop.Never-max(now, 0)), left <= 0
	}
	c.loop.Hold()
	defer c.loop.Release()
	for _, d := range deadlines {
		d.at, d.passed = at, passed
	}
	c.changed.Broadcast()
	return nil
}

// LocalAddr is for net.Conn.
func (c *conn) LocalAddr() net.Addr { return net.TCPAddrFromAddrPort(c.local) }

// RemoteAddr is for net.Conn.
func (c *conn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.remote) }

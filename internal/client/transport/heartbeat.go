package transport

import (
	"errors"
	"os"
	"time"
)

// BeginHeartbeat precedes one. Until EndHeartbeat, a member that answers nothing for too long is left.
func (c *Connector) BeginHeartbeat() { c.waitFrom(time.Now()) }

// EndHeartbeat follows its answer or its failure.
func (c *Connector) EndHeartbeat() { c.waitFrom(time.Time{}) }

func (c *Connector) waitFrom(since time.Time) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waitingSince = since
	c.setReadDeadline()
}

// TimesWrites is true while servers seem slow. Heartbeats should then make writes.
func (c *Connector) TimesWrites() bool { return c.timesWrites.Load() }

// Committed is told how long a write took.
func (c *Connector) Committed(took time.Duration) {
	if !c.TimesWrites() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.policy.Committed(took)
	c.timesWrites.Store(c.policy.TimesWrites())
}

// heard follows any part of a reply, since a heartbeat may be behind many.
func (c *Connector) heard() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.waitingSince.IsZero() {
		c.waitingSince = time.Now()
		c.setReadDeadline()
	}
}

func (c *Connector) setReadDeadline() {
	if c.socket == nil || !c.socket.hasSession {
		return
	}
	deadline := c.waitingSince
	if !deadline.IsZero() {
		deadline = deadline.Add(c.policy.Patience())
	}
	_ = c.socket.Conn.SetReadDeadline(deadline) // It fails only on a socket that is closed.
}

// noteFailure is told why a socket's reader has stopped.
func (c *Connector) noteFailure(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case errors.Is(err, os.ErrDeadlineExceeded):
		c.policy.TimedOut()
	case errors.Is(err, errWatchesRefused):
		c.policy.Refused()
	}
}

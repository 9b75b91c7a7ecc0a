// Package transport mends go-zookeeper from below. It is the dialer and the host
// provider of a *zk.Conn, and its sockets see every frame. So it can resolve
// names afresh, leave a silent member, notice lost data, put watches back before
// any call, and add a chroot.
package transport

import (
	"context"
	"net"
	"sync"
	"time"

	"github.com/zksim/zksim/internal/lease"
	"github.com/zksim/zksim/internal/proto"
	"github.com/zksim/zksim/internal/watch"
)

// Connector makes one client's connections, and keeps what outlasts them.
type Connector struct {
	dialer *Dialer
	chroot chroot
	ctx    context.Context // ends on Close
	cancel context.CancelFunc

	// mu guards all below. It is never held while bytes move.
	mu       sync.Mutex
	servers  []string
	attempts int
	failures int  // servers given up since the last handshake or pause
	paused   bool // a whole round has failed since the last answer to a handshake or probe
	socket   *socket
	creating chan struct{} // for NextCreate; nil while nobody waits

	timeout      time.Duration // of the session: as granted, or before that a guess
	waitingSince time.Time     // for the answer to a heartbeat; zero if none is out
	credentials  []proto.Request

	// go-zookeeper's own lastZxid stays zero, since it is read and written with no lock.
	lastZxid int64
	watches  map[watch.Key]struct{} // exactly those that go-zookeeper has, by full path
}

// NewConnector returns the connector of a client that asks for the given session timeout.
func NewConnector(dialer *Dialer, root string, timeout time.Duration) *Connector {
	c := &Connector{dialer: dialer, chroot: chroot(root), timeout: lease.LikelyTimeout(timeout), watches: make(map[watch.Key]struct{})}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// Init is for zk.HostProvider. It looks no name up.
func (c *Connector) Init(servers []string) error {
	c.servers = servers
	return nil
}

// Len is for zk.HostProvider.
func (c *Connector) Len() int { return len(c.servers) }

// Next is for zk.HostProvider. On pause, go-zookeeper fails the calls that are
// queued, and waits a second or for its own Close.
func (c *Connector) Next() (server string, pause bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.attempts > 0 {
		c.failures++
	}
	pause = c.failures >= lease.Round(len(c.servers)) || c.ctx.Err() != nil
	if pause {
		c.failures, c.paused = 0, true
	}
	c.attempts++
	return c.servers[(c.attempts-1)%len(c.servers)], pause
}

// Connected is for zk.HostProvider. The socket has seen the handshake already.
func (*Connector) Connected() {}

// Dial is a zk.Dialer. The look-up, the dial and the handshakes share one deadline.
func (c *Connector) Dial(_, server string, _ time.Duration) (net.Conn, error) {
	c.adopt(nil) // After an expiry go-zookeeper leaves the last socket open.
	conn, err := c.open(server)
	if err != nil {
		return nil, err
	}
	s := newSocket(c, conn, server)
	c.adopt(s)
	return s, nil
}

func (c *Connector) open(server string) (net.Conn, error) {
	if c.ctx.Err() != nil {
		return nil, net.ErrClosed
	}
	timeout := lease.HandshakeTimeout(c.Timeout(), len(c.servers))
	deadline := time.Now().Add(timeout)
	conn, err := c.dialer.Connect(c.ctx, server, timeout)
	if err != nil {
		return nil, err
	}
	_ = conn.SetDeadline(deadline) // It fails only on a socket that is closed.
	return conn, nil
}

// adopt closes the latest socket, and puts s in its place.
func (c *Connector) adopt(s *socket) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.socket != nil {
		c.socket.Close()
	}
	c.socket = s
	if s != nil && c.ctx.Err() != nil {
		s.Close()
	}
}

// Close closes the socket, and fails every later dial.
func (c *Connector) Close() {
	c.cancel()
	c.adopt(nil)
}

// Timeout is the session timeout that the latest handshake granted.
func (c *Connector) Timeout() time.Duration {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.timeout
}

// NextCreate is closed when go-zookeeper next writes a create, which no later call can then overtake.
func (c *Connector) NextCreate() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.creating == nil {
		c.creating = make(chan struct{})
	}
	return c.creating
}

func (c *Connector) noteCreate() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.creating != nil {
		close(c.creating)
		c.creating = nil
	}
}

// SetWaiting says whether a heartbeat is out. While one is, a member that
// answers nothing for lease.Patience is left.
func (c *Connector) SetWaiting(waiting bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.waitingSince = time.Time{}
	if waiting {
		c.waitingSince = time.Now()
	}
	c.setReadDeadline()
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
		deadline = deadline.Add(lease.Patience(c.timeout))
	}
	_ = c.socket.Conn.SetReadDeadline(deadline) // It fails only on a socket that is closed.
}

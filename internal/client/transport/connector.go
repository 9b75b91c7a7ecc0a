// Package transport mends go-zookeeper from below. It is the dialer and the host
// provider of a *zk.Conn, and its sockets see every frame. So it can resolve
// names afresh, leave a silent member, notice lost data, put watches back before
// any call, and add a chroot.
package transport

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zksim/zksim/internal/client/reconnect"
	"github.com/zksim/zksim/internal/client/watch"
	"github.com/zksim/zksim/internal/protocol/proto"
)

// Connector makes one client's connections, and keeps what outlasts them.
type Connector struct {
	dialer *Dialer
	chroot chroot
	ctx    context.Context // ends on Close
	cancel context.CancelFunc

	servers []string
	asked   time.Duration
	history historyCheck // only for go-zookeeper's loop

	timesWrites atomic.Bool // as the policy last said

	// mu guards all below. It is never held while bytes move.
	mu       sync.Mutex
	policy   reconnect.Policy // go-zookeeper's own lastZxid stays zero, since it is read and written with no lock
	attempts int
	socket   *socket
	creating chan struct{} // for NextCreate; nil while nobody waits

	waitingSince time.Time // for the answer to a heartbeat; zero if none is out
	credentials  []proto.Request
	watches      map[watch.Key]struct{} // exactly those that go-zookeeper has, by full path
}

// NewConnector returns the connector of a client that asks for the given session timeout.
func NewConnector(dialer *Dialer, root string, timeout time.Duration) *Connector {
	c := &Connector{dialer: dialer, chroot: chroot(root), asked: timeout, watches: make(map[watch.Key]struct{})}
	c.ctx, c.cancel = context.WithCancel(context.Background())
	return c
}

// Init is for zk.HostProvider. It looks no name up.
func (c *Connector) Init(servers []string) error {
	c.servers, c.policy = servers, reconnect.New(len(servers), c.asked)
	c.history = historyCheck{ctx: c.ctx, dialer: c.dialer, servers: servers}
	return nil
}

// Len is for zk.HostProvider.
func (c *Connector) Len() int { return len(c.servers) }

// Next is for zk.HostProvider. On pause, go-zookeeper fails the calls that are
// queued, and waits a second or for its own Close.
func (c *Connector) Next() (server string, pause bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	pause = c.attempts > 0 && c.policy.Failed() || c.ctx.Err() != nil
	c.timesWrites.Store(c.policy.TimesWrites())
	c.attempts++
	return c.servers[(c.attempts-1)%len(c.servers)], pause
}

// Connected is for zk.HostProvider. The socket has seen the handshake already.
func (*Connector) Connected() {}

// Dial is a zk.Dialer. The look-up, the dial and the handshakes share one deadline.
func (c *Connector) Dial(_, server string, _ time.Duration) (net.Conn, error) {
	c.adopt(nil) // After an expiry go-zookeeper leaves the last socket open.
	if c.ctx.Err() != nil {
		return nil, net.ErrClosed
	}
	c.mu.Lock()
	pace := c.policy.Pace
	c.mu.Unlock()
	dialledAt := time.Now()
	conn, reached, err := c.dialer.open(c.ctx, address{server: server}, pace)
	if err != nil {
		return nil, err
	}
	s := newSocket(c, conn, reached, dialledAt)
	c.adopt(s)
	return s, nil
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
	return c.policy.Timeout()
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

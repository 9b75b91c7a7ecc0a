// Package fake is a client with no bytes or goroutine between it and the server.
// It behaves as one from zkclient.Connect does.
package fake

import (
	"context"
	"iter"
	"runtime"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/memo"
	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/protocol/wire"
	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/server/server"
	"github.com/zksim/zksim/zkmem/zkclient"
)

const (
	sendBuffer = 1536*1024 - wire.LengthSize // go-zookeeper cannot encode a longer request
	// maxRefusals is how many calls a client that has crashed fails before it
	// ends the goroutines that go on calling.
	maxRefusals = 1000
)

// Client is a zkclient.Client. The methods that it has for that take the loop's lock.
type Client struct {
	memo.Holder
	f   *connection
	ctx context.Context
}

var _ zkclient.Client = (*Client)(nil)

// Connect returns a client that starts on the given member, or on core.SideDoor. The caller holds the lock.
func Connect(s *server.Server, member int, timeout time.Duration) *Client {
	return ConnectFor(s.Local(), s, member, timeout)
}

// ConnectFor is Connect for a client that is to move to a host. Its connections count as that host's from the start.
func ConnectFor(host *network.Host, s *server.Server, member int, timeout time.Duration) *Client {
	f := newConnection(s, host.Index(), member, timeout)
	return &Client{&f.memo, f, context.Background()}
}

// Home is the host that a client is on.
type Home struct {
	Host *network.Host
	// LosesDials has a dial time out while Host is cut off. Otherwise it succeeds, as with a proxy, and the handshake times out.
	LosesDials bool
	// Context, if set, ends only as the client crashes, so its calls need not watch it.
	Context context.Context
	// Identify, if set, is called within each call.
	Identify func() *network.Caller
	// Submitted, if set, is told of each call with the lock held, whether or not that is ever sent.
	Submitted func(*server.Message)
}

// MoveTo puts c on another host. The caller holds the lock.
func (c *Client) MoveTo(home Home) { c.f.settleIn(home) }

// Conn is c's connection, or nil between attempts. The caller holds the lock.
func (c *Client) Conn() *server.Conn { return c.f.link }

// Crash closes c with no word to the server. The goroutines that wait in its calls
// end there, and later calls fail with zk.ErrClosing. The caller holds the lock.
func (c *Client) Crash() {
	c.f.crashed = true
	c.f.ShutDown()
}

// AllAttached reports whether every client of s that is open has its session, or finds the server full. The caller holds the lock.
func AllAttached(s *server.Server) bool {
	for resident := range s.Residents() {
		if f, ok := resident.(*connection); ok && !f.attached && !f.isSurplus {
			return false
		}
	}
	return true
}

func (c *Client) identify(m *call) {
	if identify := c.f.home.Identify; identify != nil {
		m.Caller = identify()
	}
}

// do sends m and waits for its reply. Only after a nil error is m the caller's
// again, for until then it may still be on the link.
func (c *Client) do(m *call) error {
	f, l := c.f, c.f.loop
	m.Size = wire.RequestSize(&m.Req)
	if m.Size > sendBuffer {
		return zk.ErrShortBuffer
	}
	c.identify(m)
	l.Lock()
	if err := c.ctx.Err(); err != nil || f.keeper.Closed() {
		return c.refuse(err)
	}
	m.Batch = f.home.Host.Batch()
	f.submit(m)
	l.Settle()
	if m.finished {
		l.Release()
		return m.err
	}
	// A condition variable costs less than a channel, but cannot watch a context.
	if c.ctx == f.home.Context || c.ctx.Done() == nil {
		defer l.Release()
		m.await(l)
		c.leaveIfCrashed()
		return m.err
	}
	m.wake = make(chan struct{})
	l.Release()
	select {
	case <-m.wake:
	case <-c.ctx.Done():
		c.giveUp(m)
	}
	l.Hold()
	defer l.Release()
	c.leaveIfCrashed()
	return m.err
}

// leaveIfCrashed ends a goroutine whose call was under way in a crash.
func (c *Client) leaveIfCrashed() {
	if c.f.crashed {
		runtime.Goexit()
	}
}

func (c *Client) giveUp(m *call) {
	f := c.f
	f.loop.Lock()
	defer f.loop.Unlock()
	if !m.finished {
		if m.Batch == f.home.Host.Batch() {
			m.Batch = 0 // No later call may overtake it.
		}
		f.keepIfUnwritten(m)
		m.finish(c.ctx.Err())
	}
}

// refuse fails a call that was never sent, and unlocks.
func (c *Client) refuse(ctxErr error) error {
	f := c.f
	defer f.loop.Unlock()
	if f.crashed {
		f.refused++
	}
	if f.refused > maxRefusals {
		runtime.Goexit()
	}
	if ctxErr != nil {
		return ctxErr
	}
	return f.closedError()
}

// Close ends the session. If the server cannot be reached within a second, the
// session is left to time out.
func (c *Client) Close() {
	f, l := c.f, c.f.loop
	m := new(call)
	m.Req.Op = proto.OpClose
	c.identify(m)
	l.Lock()
	defer l.Unlock()
	if f.keeper.Closed() {
		return
	}
	if !f.attached {
		f.ShutDown()
		return
	}
	f.stopCalls()
	f.submit(m)
	l.Settle()
	if !m.finished {
		l.Set(&f.timeout, l.Now()+closeTimeout)
		l.Settle()
		m.await(l)
		c.leaveIfCrashed()
	}
}

// WithContext returns a view of c whose calls give up when ctx ends.
func (c *Client) WithContext(ctx context.Context) zkclient.Conn { return &Client{c.Holder, c.f, ctx} }

// SessionID is the current session's id, or zero between two.
func (c *Client) SessionID() int64 {
	c.f.loop.Lock()
	defer c.f.loop.Unlock()
	return c.f.keeper.Session()
}

// State is the state of the connection.
func (c *Client) State() zk.State {
	c.f.loop.Lock()
	defer c.f.loop.Unlock()
	return c.f.keeper.State()
}

// Status reports the session as the client knows it now.
func (c *Client) Status() zkclient.Status {
	c.f.loop.Lock()
	defer c.f.loop.Unlock()
	return zkclient.Status(c.f.keeper.Status())
}

// SessionEvents yields every change of state from this call on.
func (c *Client) SessionEvents(ctx context.Context) iter.Seq[zk.Event] {
	c.f.loop.Lock()
	defer c.f.loop.Unlock()
	return c.f.keeper.Events(ctx)
}

// Lease returns a context that ends before the server can have expired session.
func (c *Client) Lease(session int64) (context.Context, context.CancelCauseFunc) {
	f := c.f
	f.loop.Lock()
	defer f.loop.Unlock()
	l := f.keeper.Open(session, f.loop.Now())
	f.LinkChanged()
	f.watchLease()
	return l, func(cause error) {
		f.loop.Lock()
		defer f.loop.Unlock()
		f.keeper.Release(l, cause, f.loop.Now())
		f.watchLease()
	}
}

// UniqueID returns 32 hex digits that no other call returns.
func (c *Client) UniqueID() string {
	c.f.loop.Hold()
	defer c.f.loop.Release()
	return c.f.keeper.UniqueID()
}

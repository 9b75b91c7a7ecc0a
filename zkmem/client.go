package zkmem

import (
	"context"
	"iter"
	"runtime"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/memo"
	"github.com/zksim/zksim/internal/proto"
	"github.com/zksim/zksim/internal/wire"
	"github.com/zksim/zksim/zkmem/zkclient"
)

const (
	sendBuffer = 1536*1024 - wire.LengthSize // go-zookeeper cannot encode a longer request
	// maxRefusals is how many calls a crashed host's client fails before it
	// ends the goroutines that go on calling.
	maxRefusals = 1000
)

// Client is the fake: a [zkclient.Client] that behaves as one from
// [zkclient.Connect] does, with no bytes or goroutine between it and the server.
// Its methods are described on [zkclient.Client] and *zk.Conn.
type Client struct {
	f   *fake
	ctx context.Context
}

var _ zkclient.Client = (*Client)(nil)

// Connect returns a fake client with a live session. If the server is stopped
// or cut off, the client keeps trying as a real one would.
func (s *Server) Connect(opts ...ClientOption) *Client {
	s.lock()
	defer s.unlock()
	return &Client{s.newFake(s.nextMember(), opts), context.Background()}
}

// do sends m and waits for its reply. Only after a nil error is m the caller's
// again, for until then it may still be on the link.
func (c *Client) do(m *message) error {
	f, s := c.f, c.f.s
	if m.size = wire.RequestSize(&m.req); m.size > sendBuffer {
		return zk.ErrShortBuffer
	}
	m.caller = f.host.caller()
	s.lock()
	if err := c.ctx.Err(); err != nil || f.keeper.Closed() {
		return c.refuse(err)
	}
	m.batch = f.host.batch()
	f.submit(m)
	if s.settle(); m.finished {
		s.mu.Unlock()
		return m.err
	}
	// A condition variable costs less than a channel, but cannot watch a context.
	// A host's own context needs no watching: it ends only as its calls fail.
	if f.host != nil && c.ctx == f.host.ctx || c.ctx.Done() == nil {
		defer s.mu.Unlock()
		m.await(s)
		return m.err
	}
	m.wake = make(chan struct{})
	s.mu.Unlock()
	select {
	case <-m.wake:
	case <-c.ctx.Done():
		s.lock()
		defer s.unlock()
		if !m.finished {
			f.unsent, f.pending = without(f.unsent, m), without(f.pending, m)
			m.batch = 0 // No later call may overtake it.
			m.finish(c.ctx.Err())
		}
	}
	return m.err
}

// refuse fails a call that was never sent, and unlocks the server.
func (c *Client) refuse(ctxErr error) error {
	f := c.f
	defer f.s.unlock()
	if f.host != nil && f.host.crashed {
		if f.refused++; f.refused > maxRefusals {
			runtime.Goexit()
		}
	}
	if ctxErr != nil {
		return ctxErr
	}
	return f.closedError()
}

// Close ends the session. If the server cannot be reached within a second, the
// session is left to time out.
func (c *Client) Close() {
	f, s := c.f, c.f.s
	s.lock()
	if f.keeper.Closed() || !f.attached {
		if !f.keeper.Closed() {
			f.shutDown()
		}
		s.unlock()
		return
	}
	f.stopCalls()
	m := &message{req: proto.Request{Op: proto.OpClose}, caller: f.host.caller()}
	f.submit(m)
	if s.settle(); !m.finished {
		s.alarms.set(&f.timeout, s.now+closeTimeout)
		s.settle()
		m.await(s)
	}
	s.mu.Unlock()
}

// WithContext returns a view of c whose calls give up when ctx ends.
func (c *Client) WithContext(ctx context.Context) zkclient.Conn { return &Client{c.f, ctx} }

// SessionID is the current session's id, or zero between two.
func (c *Client) SessionID() int64 {
	c.f.s.lock()
	defer c.f.s.unlock()
	return c.f.keeper.Session()
}

// State is the state of the connection.
func (c *Client) State() zk.State {
	c.f.s.lock()
	defer c.f.s.unlock()
	return c.f.keeper.State()
}

// Status reports the session as the client knows it now.
func (c *Client) Status() zkclient.Status {
	c.f.s.lock()
	defer c.f.s.unlock()
	return zkclient.Status(c.f.keeper.Status())
}

// SessionEvents yields every change of state from this call on.
func (c *Client) SessionEvents(ctx context.Context) iter.Seq[zk.Event] {
	c.f.s.lock()
	defer c.f.s.unlock()
	return c.f.keeper.Events(ctx)
}

// Lease returns a context that ends before the server can have expired session.
func (c *Client) Lease(session int64) (context.Context, context.CancelCauseFunc) {
	f := c.f
	f.s.lock()
	defer f.s.unlock()
	l := f.keeper.Open(session, f.s.now)
	f.review()
	f.watchLease()
	return l, func(cause error) {
		f.s.lock()
		defer f.s.unlock()
		f.keeper.Release(l, cause, f.s.now)
		f.watchLease()
	}
}

// Memo is for package recipes.
func (c *Client) Memo() *memo.Memo { return &c.f.memo }

// UniqueID returns 32 hex digits that no other call returns.
func (c *Client) UniqueID() string {
	c.f.s.mu.Lock()
	defer c.f.s.mu.Unlock()
	return c.f.keeper.UniqueID()
}

// Overlap runs first and then second: the fake has no round trips to share.
func (c *Client) Overlap(first, second func()) {
	first()
	second()
}

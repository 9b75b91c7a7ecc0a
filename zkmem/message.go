package zkmem

import (
	"slices"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/lease"
	"github.com/zksim/zksim/internal/proto"
)

// message is what travels on a link: a request that comes back with its reply
// filled in, an event, or the end of the stream.
type message struct {
	req   proto.Request
	reply proto.Reply
	eof   bool

	size      int // of the request's frame
	sent      time.Duration
	heartbeat bool // a ping, or what zkclient sends for its leases
	screened  bool // injected faults have had their turn
	stuck     bool // its sender is blocked until the server takes it

	// Requests that a link got within one step of a simulation share a batch,
	// and may arrive in any order. Zero is no batch.
	batch  uint64
	caller *Caller

	call
}

// call is a fake client's side of a request.
type call struct {
	finished bool
	err      error // from the link; the server's is in the reply
	done     sync.Cond
	wake     chan struct{} // in place of done, for a caller that may give up
	watch    <-chan zk.Event
	stamp    lease.Stamp // of a Sync or a write
}

// await is called, and returns, with s locked.
func (c *call) await(s *Server) {
	for c.done.L = &s.mu; !c.finished; {
		c.done.Wait()
	}
}

func (c *call) finish(err error) {
	c.finished, c.err = true, err
	if c.done.L != nil {
		c.done.Signal()
	} else if c.wake != nil {
		close(c.wake)
	}
}

// endOfStream is shared by every link, on its way to the client.
var endOfStream = &message{eof: true}

var messages = sync.Pool{New: func() any { return new(message) }}

func newMessage() *message { return messages.Get().(*message) }

func (m *message) recycle() {
	*m = message{}
	messages.Put(m)
}

// queue is first in, first out, and reuses its memory.
type queue struct {
	items []*message
	head  int
}

func (q *queue) all() []*message { return q.items[q.head:] }

func (q *queue) len() int { return len(q.items) - q.head }

func (q *queue) push(m *message) {
	if len(q.items) == cap(q.items) && q.head > len(q.items)/2 {
		q.items, q.head = slices.Delete(q.items, 0, q.head), 0
	}
	q.items = append(q.items, m)
}

// take removes the message at index i, and keeps the order of the rest.
func (q *queue) take(i int) *message {
	all := q.all()
	m := all[i]
	copy(all[1:i+1], all[:i])
	all[0] = nil
	if q.head++; q.head == len(q.items) {
		q.items, q.head = q.items[:0], 0
	}
	return m
}

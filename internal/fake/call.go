package fake

import (
	"slices"
	"sync"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/lease"
	"github.com/zksim/zksim/internal/loop"
	"github.com/zksim/zksim/internal/server"
)

// call is a request, with the client's side of it.
type call struct {
	server.Message
	finished bool
	err      error // from the link; the server's is in the reply
	done     sync.Cond
	wake     chan struct{} // in place of done, for a caller that may give up
	watch    <-chan zk.Event
	stamp    lease.Stamp // of a Sync or a write
}

var calls = sync.Pool{New: func() any { return new(call) }}

func newCall() *call { return calls.Get().(*call) }

func (m *call) recycle() {
	*m = call{}
	calls.Put(m)
}

// await is called, and returns, with the loop's lock held.
func (m *call) await(l *loop.Loop) {
	for !m.finished {
		l.WaitUntimed(&m.done)
	}
}

func (m *call) finish(err error) {
	m.finished, m.err = true, err
	if m.done.L != nil {
		m.done.Signal()
	} else if m.wake != nil {
		close(m.wake)
	}
}

func without(list []*call, m *call) []*call {
	if i := slices.Index(list, m); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}

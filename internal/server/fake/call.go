package fake

import (
	"sync"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/lease"
	"github.com/zksim/zksim/internal/server/loop"
	"github.com/zksim/zksim/internal/server/server"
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

	mayBeUnwritten bool // had go-zookeeper been given it

	list          *callList // the one that it is in, if any
	before, after *call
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

// finish takes m off its list, and wakes its caller.
func (m *call) finish(err error) {
	m.list.remove(m)
	m.finished, m.err = true, err
	if m.done.L != nil {
		m.done.Signal()
	} else if m.wake != nil {
		close(m.wake)
	}
}

// callList has calls in the order in which they were made. Any can leave it in constant time.
type callList struct{ first, last *call }

func (l *callList) add(m *call) {
	m.list, m.before = l, l.last
	if l.last == nil {
		l.first = m
	} else {
		l.last.after = m
	}
	l.last = m
}

func (l *callList) addAfter(before, m *call) {
	m.list, m.before, m.after = l, before, before.after
	if before.after == nil {
		l.last = m
	} else {
		before.after.before = m
	}
	before.after = m
}

func (l *callList) remove(m *call) {
	if m.before == nil {
		l.first = m.after
	} else {
		m.before.after = m.after
	}
	if m.after == nil {
		l.last = m.before
	} else {
		m.after.before = m.before
	}
	m.list, m.before, m.after = nil, nil, nil
}

func (l *callList) failAll(err error) {
	for l.first != nil {
		l.first.finish(err)
	}
}

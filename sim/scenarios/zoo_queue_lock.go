package scenarios

import (
	"errors"
	"path"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// queueLock has each contender create a sequential node, and watch the one before it.
type queueLock struct {
	p    *sim.Process
	flaw flaw
	node string
}

func newQueueLock(p *sim.Process, f flaw) lock { return &queueLock{p: p, flaw: f} }

func (l *queueLock) acquire() (func() error, error) {
	c := l.p.Client()
	node := new(string)
	if l.flaw == sharesName {
		node = &l.node
	}
	created, err := c.Create(lockPath+"/"+l.p.Name()+"-", nil, zk.FlagEphemeralSequential, openACL)
	if err != nil {
		return nil, err
	}
	*node = created
	release := func() error { return c.Delete(*node, -1) }
	for {
		children, _, err := c.Children(lockPath)
		if err != nil {
			return nil, err
		}
		ahead, err := nodesAhead(children, *node, l.flaw)
		if err != nil || len(ahead) == 0 {
			return release, err
		}
		timedOut, err := l.await(ahead[len(ahead)-1])
		if err != nil || timedOut || l.flaw == skipsRelist {
			return release, err
		}
	}
}

// nodesAhead returns the paths of the nodes before own, in order.
func nodesAhead(children []string, own string, f flaw) ([]string, error) {
	if f == sortsByName {
		slices.Sort(children)
	} else {
		slices.SortFunc(children, func(a, b string) int { return strings.Compare(a[len(a)-10:], b[len(b)-10:]) })
	}
	place := slices.Index(children, path.Base(own))
	if place < 0 {
		return nil, errors.New("its own node is gone")
	}
	for i, name := range children {
		children[i] = lockPath + "/" + name
	}
	return children[:place], nil
}

func (l *queueLock) await(predecessor string) (timedOut bool, err error) {
	exists, _, events, err := l.p.Client().ExistsW(predecessor)
	if err != nil || !exists && l.flaw != ignoresExists {
		return false, err
	}
	var timeout <-chan time.Time
	switch l.flaw {
	case entersOnTimeout:
		timeout = time.After(300 * time.Millisecond)
	case latchesLate:
		return false, l.awaitLatch(events)
	}
	select {
	case event := <-events:
		return false, event.Err
	case <-timeout:
		return true, nil
	}
}

// awaitLatch waits as Java code does: a watcher, on another thread, opens a latch.
func (l *queueLock) awaitLatch(events <-chan zk.Event) error {
	var latch atomic.Pointer[chan error]
	l.p.Go("a watcher", func() error {
		event := <-events
		if opened := latch.Load(); opened != nil {
			*opened <- event.Err
		}
		return nil
	})
	l.p.Yield() // Threads can switch between any two statements.
	opened := make(chan error, 1)
	latch.Store(&opened)
	select {
	case err := <-opened:
		return err
	case <-l.p.Context().Done():
		return l.p.Context().Err()
	}
}

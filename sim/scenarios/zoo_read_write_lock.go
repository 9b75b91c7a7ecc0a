package scenarios

import (
	"context"
	"path"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// readWriteLock has a reader wait for the writers before it, and a writer for
// everyone before it. No earlier node can appear, so one listing is enough.
type readWriteLock struct {
	ctx  context.Context
	c    zkclient.Conn
	name string
	flaw flaw
}

func newReadWriteLock(p *sim.Process, f flaw) lock {
	return &readWriteLock{p.Context(), p.Client(), p.Name(), f}
}

func isReaderNode(node string) bool { return isReader(path.Base(node)) }

func (l *readWriteLock) acquire() (func() error, error) {
	own, err := l.c.Create(lockPath+"/"+l.name[:1]+"-", nil, zk.FlagEphemeralSequential, openACL)
	if err != nil {
		return nil, err
	}
	children, _, err := l.c.Children(lockPath)
	if err != nil {
		return nil, err
	}
	ahead, err := nodesAhead(children, own, l.flaw)
	if err != nil {
		return nil, err
	}
	if isReader(l.name) {
		ahead = slices.DeleteFunc(ahead, isReaderNode)
	} else if l.flaw == watchesOnlyReaders {
		since := len(ahead)
		for since > 0 && isReaderNode(ahead[since-1]) {
			since--
		}
		ahead = ahead[max(0, min(since, len(ahead)-1)):]
	}
	return func() error { return l.c.Delete(own, -1) }, l.awaitAll(ahead)
}

// awaitAll counts down as the nodes go.
func (l *readWriteLock) awaitAll(nodes []string) error {
	gone := make(chan error, 2*len(nodes))
	for _, node := range nodes {
		exists, _, events, err := l.c.ExistsW(node)
		if exists {
			go func() { gone <- (<-events).Err }()
			if l.flaw == countsTwice {
				exists, _, err = l.c.Exists(node)
			}
		}
		if err != nil {
			return err
		}
		if !exists && (l.flaw != waitsAnyway || isReaderNode(node)) {
			gone <- nil
		}
	}
	for range nodes {
		select {
		case err := <-gone:
			if err != nil {
				return err
			}
		case <-l.ctx.Done():
			return l.ctx.Err()
		}
	}
	return nil
}

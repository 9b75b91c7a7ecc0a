package scenarios

import (
	"errors"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/zkmem/zkclient"
)

const ownerPath = lockPath + "/owner"

// nodeLock has all contenders create the same ephemeral node.
type nodeLock struct {
	c    zkclient.Conn
	flaw flaw
}

func newNodeLock(p *sim.Process, f flaw) lock { return &nodeLock{p.Client(), f} }

func (l *nodeLock) acquire() (func() error, error) {
	for {
		switch _, err := l.c.Create(ownerPath, nil, zk.FlagEphemeral, openACL); {
		case err == nil:
			return l.release, nil
		case errors.Is(err, zk.ErrConnectionClosed):
			continue
		case !errors.Is(err, zk.ErrNodeExists):
			return nil, err
		}
		exists, stat, events, err := l.c.ExistsW(ownerPath)
		if err != nil {
			return nil, err
		}
		if l.flaw != waitsForItself && exists && stat.EphemeralOwner == l.c.SessionID() {
			return l.release, nil // An earlier create landed, and its reply was lost.
		}
		if exists || l.flaw == losesWakeUp {
			if event := <-events; event.Err != nil {
				return nil, event.Err
			}
		}
	}
}

func (l *nodeLock) release() error {
	if l.flaw != deletesAnyOwner {
		if _, stat, err := l.c.Exists(ownerPath); err != nil || stat.EphemeralOwner != l.c.SessionID() {
			return err
		}
	}
	return l.c.Delete(ownerPath, -1)
}

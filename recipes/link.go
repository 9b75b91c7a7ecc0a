package recipes

import (
	"context"
	"errors"

	"github.com/go-zookeeper/zk"

	clientwatch "github.com/zksim/zksim/internal/client/watch"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// errAgain asks retry to start over, because what was read is out of date.
var errAgain = errors.New("read again")

// link is a client during one connection. Watches are trusted only for that
// long, since behind zkclient.Wrap an event can be lost over two reconnects.
type link struct {
	*conn
	ctx       context.Context
	session   int64
	changed   <-chan struct{}
	anonymous bool
	watches   *clientwatch.Table
}

// inDoubt reports whether a write that returned err may have been applied all the same.
func (l link) inDoubt(err error) bool {
	if err == nil || errors.Is(err, zk.ErrNoServer) || zkclient.ServerBusy(err) { // Such a call was never taken up.
		return false
	}
	return zkclient.LinkFailed(err) || errors.Is(err, l.ctx.Err())
}

func (l link) awaitNextStatus() {
	select {
	case <-l.changed:
	case <-l.ctx.Done():
	}
}

// check returns an error once l's context or connection has ended.
func (l link) check() error {
	if err := l.ctx.Err(); err != nil {
		return err
	}
	select {
	case <-l.changed:
		return errAgain
	default:
		return nil
	}
}

// remove deletes a node that may be gone already.
func (l link) remove(path string) error {
	return ignore(l.unlessGone(l.Delete(path, -1), path), zk.ErrNoNode)
}

// countChild gives dir a child for an instant.
func (l link) countChild(dir string) error {
	child := dir + "/" + idPrefix
	_, err := l.Multi(createOp(child, nil, zk.FlagPersistent, openACL), deleteOp(child))
	return err
}

// list returns the children of a node that may be missing.
func (l link) list(path string) ([]string, error) {
	names, _, err := l.Children(path)
	return names, ignore(err, zk.ErrNoNode)
}

// catchUp makes the reads that follow see every write made so far. Sync is not
// enough: a leader answers it at once, without waiting for what it has proposed.
// A multi waits its turn among the writes, even one that only checks, or is refused.
func (l link) catchUp() error { return l.catchUpAt("/") }

// catchUpAt is catchUp by a request that names a node, which need not exist. A
// simulation cannot repeat the order of equal requests from goroutines that race.
func (l link) catchUpAt(node string) error {
	_, err := l.Multi(existsOp(node))
	return ignore(ignore(err, zk.ErrNoAuth), zk.ErrNoNode) // A chroot may be missing.
}

func ignore(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

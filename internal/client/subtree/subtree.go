// Package subtree deletes a node and all below it, while others may still write there.
package subtree

import (
	"errors"
	"time"

	"github.com/go-zookeeper/zk"
)

// Deleter deletes depth first. It lists only a node that it has found not to be empty.
type Deleter struct {
	// DeleteNode deletes one node, whatever its version.
	DeleteNode func(path string) error
	// Children names a node's children in the order in which to delete them. It may
	// first reset the node's ACL.
	Children func(path string) ([]string, error)

	// Retries is how often to try a node again after the first attempt. It must
	// be at least 1 for a node with children to go.
	Retries int
	// NoAuthPause, if not zero, is the wait before a retry after zk.ErrNoAuth.
	// Otherwise that error is final.
	NoAuthPause time.Duration
	// SkipNoAuth goes on to the siblings of a node that fails with zk.ErrNoAuth.
	// The first such error is still returned.
	SkipNoAuth bool
}

// Delete deletes path and all below it. zk.ErrNoNode from either function means
// that the node is gone, and is no error. After an error part of the tree may be left.
func (d Deleter) Delete(path string) error {
	for attempt := 0; ; attempt++ {
		err := d.DeleteNode(path)
		switch {
		case attempt == d.Retries:
		case errors.Is(err, zk.ErrNoAuth) && d.NoAuthPause > 0:
			time.Sleep(d.NoAuthPause)
			continue
		case errors.Is(err, zk.ErrNotEmpty):
			err = d.deleteChildren(path)
			if err == nil {
				continue
			}
		}
		if errors.Is(err, zk.ErrNoNode) {
			return nil
		}
		return err
	}
}

func (d Deleter) deleteChildren(path string) error {
	names, err := d.Children(path)
	if err != nil {
		return err
	}
	var firstSkipped error
	for _, name := range names {
		err := d.Delete(path + "/" + name)
		switch {
		case err == nil:
		case !d.SkipNoAuth || !errors.Is(err, zk.ErrNoAuth):
			return err
		case firstSkipped == nil:
			firstSkipped = err
		}
	}
	return firstSkipped
}

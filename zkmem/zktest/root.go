package zktest

import (
	"context"
	"errors"
	"fmt"
	"path"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/subtree"
	"github.com/zksim/zksim/zkmem/zkclient"
)

var openACL = zk.WorldACL(zk.PermAll)

// retry repeats do until it gets an answer from the cluster or clusterTimeout has passed.
func retry(ctx context.Context, c zkclient.Client, do func(zkclient.Conn) error) error {
	ctx, cancel := context.WithTimeout(ctx, clusterTimeout)
	defer cancel()
	return zkclient.Retry(ctx, c, do)
}

func (e *Env) makeRoot(ctx context.Context) error {
	c, err := e.connect(ctx, e.Dial)
	if err != nil {
		return err
	}
	defer c.Close()
	// Giving up half way could leave a root that nobody removes.
	err = retry(context.WithoutCancel(ctx), c, func(c zkclient.Conn) error {
		_, err := c.Create(e.root, nil, zk.FlagPersistent, openACL)
		return err
	})
	switch {
	case err == nil, errors.Is(err, zk.ErrNodeExists): // The name is random, so an earlier try made it.
		return nil
	case errors.Is(err, zk.ErrNoNode):
		return fmt.Errorf("the chroot %s must exist: %w", path.Dir(e.root), err)
	case errors.Is(err, zk.ErrNoAuth):
		return fmt.Errorf("creating a node under %s needs other digest credentials, or another chroot: %w", path.Dir(e.root), err)
	}
	return fmt.Errorf("create %s: %w", e.root, err)
}

func (e *Env) removeRoot() error {
	c, err := e.connect(context.Background(), e.cluster.dialDirect)
	if err == nil {
		defer c.Close()
		err = removeAll(c, e.root)
	}
	if err != nil {
		return fmt.Errorf("%s is left behind: %w", e.root, err)
	}
	return nil
}

// removeAll removes as much as it may, and returns the first error.
func removeAll(c zkclient.Client, root string) error {
	return subtree.Deleter{
		DeleteNode:  func(node string) error { return deleteNode(c, node) },
		Children:    func(node string) ([]string, error) { return openAndList(c, node) },
		Retries:     5,                     // A member that lags, or a late write, can hide a child from a listing.
		NoAuthPause: 10 * time.Millisecond, // A write just behind a setACL can be checked against the old ACL.
		SkipNoAuth:  true,
	}.Delete(root)
}

func deleteNode(c zkclient.Client, node string) error {
	err := retry(context.Background(), c, func(c zkclient.Conn) error { return c.Delete(node, -1) })
	if err != nil {
		return fmt.Errorf("delete %s: %w", node, err)
	}
	return nil
}

// openAndList resets a node's ACL, and lists its children.
func openAndList(c zkclient.Client, node string) (children []string, err error) {
	err = retry(context.Background(), c, func(c zkclient.Conn) (err error) {
		_, _ = c.SetACL(node, openACL, -1) // Where this is refused, the rest may still be allowed.
		children, _, err = c.Children(node)
		return err
	})
	if err != nil && !errors.Is(err, zk.ErrNoNode) {
		return nil, fmt.Errorf("list %s: %w", node, err)
	}
	return children, nil
}

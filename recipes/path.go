package recipes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/subtree"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// CreatePath makes sure that a node exists, making it and its missing parents
// as empty persistent nodes. It leaves alone those that are there.
func CreatePath(ctx context.Context, c zkclient.Client, path string, opts ...Option) error {
	r := newRecipe(c, path, opts)
	return r.wrap("create", r.retry(ctx, func(l link) error {
		err := r.makePath(l, path, zk.FlagPersistent)
		if errors.Is(err, zk.ErrNoAuth) { // A server checks the ACL before it looks for the node.
			if found, existsErr := isThere(l, path); found || existsErr != nil {
				return existsErr
			}
		}
		return err
	}))
}

// isThere needs no permission: a server refuses to look at a node only if there is one.
func isThere(l link, node string) (bool, error) {
	found, _, err := l.Exists(node)
	if errors.Is(err, zk.ErrNoAuth) {
		return true, nil
	}
	return found, err
}

// DeleteTree deletes a node and all below it, including what is made meanwhile.
// It is not atomic: after an error, part of the tree may be left. A node that
// is missing is no error. If others keep adding children to a node, as the members
// of a [Group] do, it gives up with zk.ErrNotEmpty.
func DeleteTree(ctx context.Context, c zkclient.Client, path string) error {
	r := newRecipe(c, path, nil)
	return r.wrap("delete", r.retry(ctx, func(l link) error { return deleteTree(l, path) }))
}

func deleteTree(l link, root string) error {
	return subtree.Deleter{
		DeleteNode: l.remove,
		Children: func(node string) ([]string, error) {
			names, err := l.list(node)
			slices.SortFunc(names, latestFirst) // Waiters go before those they wait for, so that none is let in.
			return names, err
		},
		Retries: 10,
	}.Delete(root)
}

func latestFirst(a, b string) int {
	_, first, _ := splitSequence(a)
	_, second, _ := splitSequence(b)
	return cmp.Or(cmp.Compare(second, first), cmp.Compare(a, b))
}

// makePath makes a node and its missing parents, with zk.FlagPersistent or zk.FlagContainer.
func (r *recipe) makePath(l link, node string, flags int32) error {
	if node == "/" {
		return r.makeChroot(l)
	}
	if err := l.checkCreate(node); err != nil { // before any parent is made
		return err
	}
	for { // A parent that is a container may be reaped at any time.
		err := r.makeNode(l, node, flags)
		if !errors.Is(err, zk.ErrNoNode) {
			return ignore(err, zk.ErrNodeExists)
		}
		if err := r.makePath(l, path.Dir(node), flags); err != nil {
			return err
		}
	}
}

func (r *recipe) makeNode(l link, node string, flags int32) error {
	acl, err := r.acl.current(l, path.Dir(node))
	if err != nil {
		return err
	}
	if flags == zk.FlagContainer {
		err = l.CreateContainer(node, acl)
	} else {
		_, err = l.Create(node, []byte{}, flags, acl)
	}
	if err == nil {
		r.acl.remember(l, node, acl)
	}
	return err
}

// makeChroot makes the client's root, whose parent it can neither make nor read the ACL of.
func (r *recipe) makeChroot(l link) error {
	if found, err := isThere(l, "/"); found || err != nil {
		return err
	}
	acl, chroot := r.acl.fixed, r.client.Status().Chroot
	if acl == nil && !l.anonymous {
		return fmt.Errorf("the chroot %s is missing: make it, or say with WithACL how to", chroot)
	}
	if acl == nil {
		acl = openACL
	}
	_, err := l.Create("/", []byte{}, zk.FlagPersistent, acl)
	if errors.Is(err, zk.ErrNoNode) {
		return fmt.Errorf("the chroot %s is missing, and so is its parent: make them", chroot)
	}
	return ignore(err, zk.ErrNodeExists)
}

// abandonPath lets the server reap the containers made for a node that never
// came. It keeps one that has had no child, so give the last a child for an instant.
func (r *recipe) abandonPath(l link) error {
	for dir := r.path; dir != "/"; dir = path.Dir(dir) {
		err := l.countChild(dir)
		if isRefusal(err) { // The container blocks nobody.
			return nil
		}
		if !errors.Is(err, zk.ErrNoNode) {
			return err
		}
	}
	return nil
}

// Package capture copies a tree from any ZooKeeper, reading only.
package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/core"
	"github.com/zksim/zksim/internal/describe"
	"github.com/zksim/zksim/internal/fixture"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// captureReaders is how many nodes are read at a time.
const captureReaders = 16

// Omission is zkmem.Omission.
type Omission struct {
	Path     string
	Reason   string
	Expected bool
}

// Tree is zkmem.Capture.
func Tree(ctx context.Context, c zkclient.Client, chroot, top string) (core.Image, []Omission, error) {
	if !core.ValidPath(top) {
		return core.Image{}, nil, fmt.Errorf("zkmem: capture %s: %w", describe.Path(top), zk.ErrInvalidPath)
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	cp := &capture{client: c, chroot: chroot, top: top, nodes: make(map[string]*core.Node)}
	if err := zkclient.Retry(ctx, c, func(c zkclient.Conn) error { _, err := c.Sync("/"); return err }); err != nil {
		return core.Image{}, nil, fmt.Errorf("zkmem: capture: %w", err)
	}

	turns := make(chan struct{}, captureReaders)
	for level := []string{top}; len(level) > 0; level, cp.next = cp.next, nil {
		var readers sync.WaitGroup
		for _, node := range level {
			turns <- struct{}{}
			readers.Go(func() {
				defer func() { <-turns }()
				if err := cp.visit(ctx, node); err != nil {
					fail(fmt.Errorf("%s: %w", describe.Path(path.Join(c.Status().Chroot, chroot, node)), err))
				}
			})
		}
		readers.Wait()
		if ctx.Err() != nil {
			return core.Image{}, nil, fmt.Errorf("zkmem: capture: %w", context.Cause(ctx))
		}
	}
	slices.SortStableFunc(cp.omissions, func(a, b Omission) int { return cmp.Compare(a.Path, b.Path) })
	return fixture.Build(cp.nodes, 0), cp.omissions, nil
}

type capture struct {
	client      zkclient.Client
	chroot, top string

	mu        sync.Mutex
	nodes     map[string]*core.Node
	next      []string
	omissions []Omission
}

func (cp *capture) visit(ctx context.Context, node string) error {
	if node == fixture.ServerOwned {
		return cp.skipServerOwned()
	}
	var (
		n        = &core.Node{Path: node}
		stat     *zk.Stat
		children []string
	)
	err := zkclient.Retry(ctx, cp.client, func(c zkclient.Conn) (err error) {
		remote := path.Join(cp.chroot, node)
		if n.Data, stat, err = c.Get(remote); err != nil || stat.EphemeralOwner != 0 {
			return err
		}
		if n.ACL, _, err = c.GetACL(remote); err != nil || stat.NumChildren == 0 {
			return err
		}
		var listed *zk.Stat
		if children, listed, err = c.Children(remote); err == nil { // The counter must cover every child.
			stat.Cversion, stat.NumChildren, stat.Pzxid = listed.Cversion, listed.NumChildren, listed.Pzxid
		}
		return err
	})

	cp.mu.Lock()
	defer cp.mu.Unlock()
	switch {
	case err == nil && stat.EphemeralOwner != 0:
		cp.omit(node, true, "left out, as it is ephemeral")
	case err == nil:
		cp.keep(n, stat)
		for _, child := range children {
			cp.next = append(cp.next, path.Join(node, child))
		}
	case node == cp.top:
		return err
	case errors.Is(err, zk.ErrNoNode):
		cp.omit(node, true, "left out, as it was deleted meanwhile")
	case errors.Is(err, zk.ErrNoAuth):
		cp.omit(node, false, "left out with all below it, as reading it needs other credentials")
	default:
		return err
	}
	return nil
}

func (cp *capture) skipServerOwned() error {
	const reason = "a fixture cannot hold " + fixture.ServerOwned + ", which is the server's own"
	if cp.top == fixture.ServerOwned {
		return errors.New(reason)
	}
	if cp.chroot != "" || cp.client.Status().Chroot != "" { // There it is a node of the user's.
		cp.mu.Lock()
		defer cp.mu.Unlock()
		cp.omit(fixture.ServerOwned, false, "left out with all below it, as "+reason)
	}
	return nil
}

func (cp *capture) omit(node string, expected bool, reason string) {
	cp.omissions = append(cp.omissions, Omission{node, reason, expected})
}

func (cp *capture) keep(n *core.Node, stat *zk.Stat) {
	n.Czxid, n.Mzxid, n.Pzxid, n.Ctime, n.Mtime = stat.Czxid, stat.Mzxid, stat.Pzxid, stat.Ctime, stat.Mtime
	n.Version, n.Aversion = stat.Version, stat.Aversion
	// Cversion is twice the counter less the children, and may have overflowed.
	n.Sequence = int32(uint32(stat.Cversion+stat.NumChildren) / 2)
	n.ACL = slices.DeleteFunc(n.ACL, func(entry zk.ACL) bool {
		if !core.ValidACL(entry) {
			cp.omit(n.Path, false, fmt.Sprintf("the ACL entry %q is left out, as zkmem lacks its scheme", fixture.FormatACL(entry)))
			return true
		}
		if entry.Scheme == "digest" && strings.HasSuffix(entry.ID, ":x") {
			cp.omit(n.Path, false, fmt.Sprintf("the ACL entry %q lacks its hash, which only ADMIN may read", fixture.FormatACL(entry)))
		}
		return false
	})
	if len(n.ACL) == 0 {
		n.ACL = zk.WorldACL(zk.PermAll)
		cp.omit(n.Path, false, "made open to all, as no ACL entry is left")
	}
	cp.nodes[n.Path] = n
}

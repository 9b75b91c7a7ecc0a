package zkmem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/walk"
	"github.com/zksim/zksim/internal/protocol/describe"
	"github.com/zksim/zksim/internal/server/core"
	"github.com/zksim/zksim/internal/server/fixture"
	"github.com/zksim/zksim/zkmem/zkclient"
)

func captureTree(ctx context.Context, c zkclient.Client, chroot, top string) (core.Image, []Omission, error) {
	if !core.ValidPath(top) {
		return core.Image{}, nil, fmt.Errorf("zkmem: capture %s: %w", describe.Path(top), zk.ErrInvalidPath)
	}
	if err := zkclient.Retry(ctx, c, func(c zkclient.Conn) error { _, err := c.Sync("/"); return err }); err != nil {
		return core.Image{}, nil, fmt.Errorf("zkmem: capture: %w", err)
	}
	copies, err := walk.Tree(ctx, top, func(ctx context.Context, node string, depth int) (nodeCopy, []string, error) {
		copied := nodeCopy{path: node}
		children, err := copied.read(ctx, c, chroot, depth == 0)
		if err != nil {
			err = fmt.Errorf("%s: %w", describe.Path(path.Join(c.Status().Chroot, chroot, node)), err)
		}
		return copied, children, err
	})
	if err != nil {
		return core.Image{}, nil, fmt.Errorf("zkmem: capture: %w", err)
	}

	nodes := make(map[string]*core.Node, len(copies))
	var Omissions []Omission
	for _, copied := range copies {
		if copied.node != nil {
			nodes[copied.path] = copied.node
		}
		Omissions = append(Omissions, copied.Omissions...)
	}
	slices.SortStableFunc(Omissions, func(a, b Omission) int { return cmp.Compare(a.Path, b.Path) })
	return fixture.Build(nodes, 0), Omissions, nil
}

// nodeCopy is as much of one node as could be copied.
type nodeCopy struct {
	path      string
	node      *core.Node // nil if it is left out
	Omissions []Omission
}

func (cp *nodeCopy) read(ctx context.Context, client zkclient.Client, chroot string, isTop bool) (children []string, err error) {
	if cp.path == fixture.ServerOwned {
		return nil, cp.skipServerOwned(isTop, chroot != "" || client.Status().Chroot != "")
	}
	n, remote := &core.Node{Path: cp.path}, path.Join(chroot, cp.path)
	var stat *zk.Stat
	err = zkclient.Retry(ctx, client, func(c zkclient.Conn) (err error) {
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
	switch {
	case err == nil && stat.EphemeralOwner != 0:
		cp.omit(true, "left out, as it is ephemeral")
	case err == nil:
		cp.keep(n, stat)
		return children, nil
	case isTop:
		return nil, err
	case errors.Is(err, zk.ErrNoNode):
		cp.omit(true, "left out, as it was deleted meanwhile")
	case errors.Is(err, zk.ErrNoAuth):
		cp.omit(false, "left out with all below it, as reading it needs other credentials")
	default:
		return nil, err
	}
	return nil, nil
}

func (cp *nodeCopy) skipServerOwned(isTop, underChroot bool) error {
	const reason = "a fixture cannot hold " + fixture.ServerOwned + ", which is the server's own"
	if isTop {
		return errors.New(reason)
	}
	if underChroot { // There it is a node of the user's.
		cp.omit(false, "left out with all below it, as "+reason)
	}
	return nil
}

func (cp *nodeCopy) omit(expected bool, reason string) {
	cp.Omissions = append(cp.Omissions, Omission{cp.path, reason, expected})
}

func (cp *nodeCopy) keep(n *core.Node, stat *zk.Stat) {
	n.Czxid, n.Mzxid, n.Pzxid, n.Ctime, n.Mtime = stat.Czxid, stat.Mzxid, stat.Pzxid, stat.Ctime, stat.Mtime
	n.Version, n.Aversion = stat.Version, stat.Aversion
	// Cversion is twice the counter less the children, and may have overflowed.
	n.Sequence = int32(uint32(stat.Cversion+stat.NumChildren) / 2)
	n.ACL = slices.DeleteFunc(n.ACL, func(entry zk.ACL) bool {
		if !core.ValidACL(entry) {
			cp.omit(false, fmt.Sprintf("the ACL entry %q is left out, as zkmem lacks its scheme", fixture.FormatACL(entry)))
			return true
		}
		if entry.Scheme == "digest" && strings.HasSuffix(entry.ID, ":x") {
			cp.omit(false, fmt.Sprintf("the ACL entry %q lacks its hash, which only ADMIN may read", fixture.FormatACL(entry)))
		}
		return false
	})
	if len(n.ACL) == 0 {
		n.ACL = zk.WorldACL(zk.PermAll)
		cp.omit(false, "made open to all, as no ACL entry is left")
	}
	cp.node = n
}

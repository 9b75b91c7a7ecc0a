package recipes

import (
	"context"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"
)

// A server deletes a container, data and all, once it has had children and has
// none. No client can tell one from a persistent node. So a Value gives a node
// that it did not make a child for good, its pin, before it writes there.
const (
	pinPrefix = "keep-"
	pinName   = pinPrefix + "00000000000000000000000000000000"
)

// signOps follow the create of a Value's node, in the same multi. They give it a child for an instant.
func (v *Value) signOps(acl []zk.ACL) (create *zk.CreateRequest, remove *zk.DeleteRequest) {
	return createOp(v.child(pinName), nil, zk.FlagPersistent, acl), deleteOp(v.child(pinName))
}

// madeByValue reports whether a node has had exactly one child with each write,
// its creation included: first that of signOps, and then receipts.
func madeByValue(node Node) bool {
	stat := node.Stat
	signed := stat.Pzxid == stat.Czxid
	if stat.Version != 0 {
		signed = stat.Pzxid >= stat.Mzxid && len(node.Data) > 0
	}
	return signed && childrenEverMade(stat) == int64(stat.Version)+1
}

// childrenEverMade is the node's next sequence number. Cversion counts those made and those deleted.
func childrenEverMade(stat *zk.Stat) int64 {
	return int64(uint32(stat.Cversion+stat.NumChildren) / 2)
}

// pin sees to it that the very node that was read is never reaped, so that its
// version cannot start again. It returns zk.ErrNoNode if that node has gone.
func (v *Value) pin(ctx context.Context, node Node) error {
	if madeByValue(node) || v.isPinned(node) {
		return nil
	}
	err := v.retry(ctx, func(l link) error {
		names, stat, err := l.Children(v.path)
		switch {
		case err != nil:
			return err
		case !sameNode(stat, node.Stat):
			return zk.ErrNoNode
		case slices.ContainsFunc(names, isPin):
			return nil
		}
		acl, err := v.aclUnder(l, v.path)
		if err != nil {
			return err
		}
		if _, err := l.Create(v.child(pinName), nil, zk.FlagPersistent, acl); ignore(err, zk.ErrNodeExists) != nil {
			return err
		}
		return errAgain // The pin may be under a newer node.
	})
	if err == nil {
		v.pinned.Store(new(*node.Stat))
	}
	return err
}

func (v *Value) isPinned(node Node) bool {
	pinned := v.pinned.Load()
	return pinned != nil && sameNode(pinned, node.Stat)
}

func isPin(name string) bool { return len(name) == len(pinName) && strings.HasPrefix(name, pinPrefix) }

package recipes

import (
	"context"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"
)

// A server deletes a container, data and all, once it has had children and has
// none. No client can tell one from a persistent node. So before a Value writes to
// a node that its client did not make, it gives that a child for good: its pin.
const (
	pinPrefix = "keep-"
	pinName   = pinPrefix + "00000000000000000000000000000000"
)

// pin sees to it that the very node that was read is never reaped, so that its
// version cannot start again. It returns zk.ErrNoNode if that node has gone.
func (v *Value) pin(ctx context.Context, node Node) error {
	lasting := &v.memo().Lasting
	if lasting.Has(v.path, node.Stat) {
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
		acl, err := v.acl.recent(l, v.path)
		if err != nil {
			return err
		}
		if _, err := l.Create(v.child(pinName), nil, zk.FlagPersistent, acl); ignore(err, zk.ErrNodeExists) != nil {
			return err
		}
		return errAgain // The pin may be under a newer node.
	})
	if err == nil {
		lasting.Add(v.path, node.Stat)
	}
	return err
}

func isPin(name string) bool { return len(name) == len(pinName) && strings.HasPrefix(name, pinPrefix) }

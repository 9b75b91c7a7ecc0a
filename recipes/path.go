package recipes

import (
	"errors"
	"path"

	"github.com/go-zookeeper/zk"
)

// makePath makes a node and its missing parents, with zk.FlagPersistent or zk.FlagContainer.
func (r *recipe) makePath(l link, node string, flags int32) error {
	create := l.Create
	if flags == zk.FlagContainer {
		create = l.CreateContainer
	}
	for { // A parent that is a container may be reaped at any time.
		_, err := create(node, nil, flags, r.acl)
		if !errors.Is(err, zk.ErrNoNode) || node == "/" {
			return ignore(err, zk.ErrNodeExists)
		}
		if err := r.makePath(l, path.Dir(node), flags); err != nil {
			return err
		}
	}
}

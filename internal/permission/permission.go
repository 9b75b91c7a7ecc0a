// Package permission makes zk.ErrNoAuth say which permission is missing, and where.
package permission

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem/zkclient"
)

// Naming returns c with such errors, for the calls that recipes make.
func Naming(c zkclient.Conn) zkclient.Conn { return namer{c} }

type namer struct{ zkclient.Conn }

func needs(err error, permission, node string) error {
	if !errors.Is(err, zk.ErrNoAuth) {
		return err
	}
	return fmt.Errorf("%w: the %s permission on %.200q is missing", err, permission, node)
}

func needsOnParent(err error, permission, node string) error {
	if err == nil {
		return nil
	}
	return needs(err, permission, path.Dir(node))
}

func (c namer) Create(node string, data []byte, flags int32, acl []zk.ACL) (string, error) {
	created, err := c.Conn.Create(node, data, flags, acl)
	return created, needsOnParent(err, "CREATE", node)
}

func (c namer) CreateContainer(node string, data []byte, flags int32, acl []zk.ACL) (string, error) {
	created, err := c.Conn.CreateContainer(node, data, flags, acl)
	return created, needsOnParent(err, "CREATE", node)
}

func (c namer) Delete(node string, version int32) error {
	return needsOnParent(c.Conn.Delete(node, version), "DELETE", node)
}

func (c namer) Set(node string, data []byte, version int32) (*zk.Stat, error) {
	stat, err := c.Conn.Set(node, data, version)
	return stat, needs(err, "WRITE", node)
}

func (c namer) SetACL(node string, acl []zk.ACL, version int32) (*zk.Stat, error) {
	stat, err := c.Conn.SetACL(node, acl, version)
	return stat, needs(err, "ADMIN", node)
}

func (c namer) Exists(node string) (bool, *zk.Stat, error) {
	found, stat, err := c.Conn.Exists(node)
	return found, stat, needs(err, "READ", node)
}

func (c namer) Get(node string) ([]byte, *zk.Stat, error) {
	data, stat, err := c.Conn.Get(node)
	return data, stat, needs(err, "READ", node)
}

func (c namer) GetW(node string) ([]byte, *zk.Stat, <-chan zk.Event, error) {
	data, stat, events, err := c.Conn.GetW(node)
	return data, stat, events, needs(err, "READ", node)
}

func (c namer) Children(node string) ([]string, *zk.Stat, error) {
	names, stat, err := c.Conn.Children(node)
	return names, stat, needs(err, "READ", node)
}

func (c namer) ChildrenW(node string) ([]string, *zk.Stat, <-chan zk.Event, error) {
	names, stat, events, err := c.Conn.ChildrenW(node)
	return names, stat, events, needs(err, "READ", node)
}

func (c namer) Multi(ops ...any) ([]zk.MultiResponse, error) {
	results, err := c.Conn.Multi(ops...)
	if !errors.Is(err, zk.ErrNoAuth) {
		return results, err
	}
	switch op := FailedOp(ops, results).(type) {
	case *zk.CreateRequest:
		err = needsOnParent(err, "CREATE", op.Path)
	case *zk.DeleteRequest:
		err = needsOnParent(err, "DELETE", op.Path)
	case *zk.SetDataRequest:
		err = needs(err, "WRITE", op.Path)
	case *zk.CheckVersionRequest:
		err = needs(err, "READ", op.Path)
	}
	return results, err
}

// FailedOp is the operation for which the server refused a multi, or nil.
func FailedOp(ops []any, results []zk.MultiResponse) any {
	if i := slices.IndexFunc(results, func(r zk.MultiResponse) bool { return r.Error != nil }); i >= 0 {
		return ops[i]
	}
	return nil
}

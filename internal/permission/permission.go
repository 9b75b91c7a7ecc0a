// Package permission makes zk.ErrNoAuth say which permission is missing, and where.
package permission

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/go-zookeeper/zk"
)

// Needs is for a call that needs a permission on node. It leaves other errors alone.
func Needs(err error, permission, node string) error {
	if !errors.Is(err, zk.ErrNoAuth) {
		return err
	}
	return fmt.Errorf("%w: the %s permission on %.200q is missing", err, permission, node)
}

// NeedsOnParent is Needs for a create or a delete.
func NeedsOnParent(err error, permission, node string) error {
	if err == nil {
		return nil
	}
	return Needs(err, permission, path.Dir(node))
}

// OfMulti is Needs for the operation that has failed a multi.
func OfMulti(err error, ops []any, results []zk.MultiResponse) error {
	if !errors.Is(err, zk.ErrNoAuth) {
		return err
	}
	switch op := FailedOp(ops, results).(type) {
	case *zk.CreateRequest:
		return NeedsOnParent(err, "CREATE", op.Path)
	case *zk.DeleteRequest:
		return NeedsOnParent(err, "DELETE", op.Path)
	case *zk.SetDataRequest:
		return Needs(err, "WRITE", op.Path)
	case *zk.CheckVersionRequest:
		return Needs(err, "READ", op.Path)
	}
	return err
}

// FailedOp is the operation for which the server refused a multi, or nil.
func FailedOp(ops []any, results []zk.MultiResponse) any {
	if i := slices.IndexFunc(results, func(r zk.MultiResponse) bool { return r.Error != nil }); i >= 0 {
		return ops[i]
	}
	return nil
}

package recipes

import (
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/go-zookeeper/zk"
)

// needsPermission is for a call that needs a permission on node. It leaves other errors alone.
func needsPermission(err error, permission, node string) error {
	if !errors.Is(err, zk.ErrNoAuth) {
		return err
	}
	return fmt.Errorf("%w: the %s permission on %.200q is missing", err, permission, node)
}

// needsOnParent is needsPermission for a create or a delete.
func needsOnParent(err error, permission, node string) error {
	if err == nil {
		return nil
	}
	return needsPermission(err, permission, path.Dir(node))
}

// permissionOfMulti is needsPermission for the operation that has failed a multi.
func permissionOfMulti(err error, ops []any, results []zk.MultiResponse) error {
	if !errors.Is(err, zk.ErrNoAuth) {
		return err
	}
	switch op := failedOp(ops, results).(type) {
	case *zk.CreateRequest:
		return needsOnParent(err, "CREATE", op.Path)
	case *zk.DeleteRequest:
		return needsOnParent(err, "DELETE", op.Path)
	case *zk.SetDataRequest:
		return needsPermission(err, "WRITE", op.Path)
	case *zk.CheckVersionRequest:
		return needsPermission(err, "READ", op.Path)
	}
	return err
}

// failedOp is the operation for which the server refused a multi, or nil.
func failedOp(ops []any, results []zk.MultiResponse) any {
	if i := slices.IndexFunc(results, func(r zk.MultiResponse) bool { return r.Error != nil }); i >= 0 {
		return ops[i]
	}
	return nil
}

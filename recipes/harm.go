package recipes

import (
	"fmt"
	"strings"

	"github.com/go-zookeeper/zk"
)

// A server takes these writes, and then goes down. See also session_size.go and storedACLSize.

// maxDepth keeps clear of where a snapshot, which is written by recursion, overflows Java's
// usual stack. A server with a tree of 4,100 levels does not start again.
const maxDepth = 1000

func (c *conn) chroot() string { return c.r.memo().Ephemerals.Chroot }

func (c *conn) checkCreate(node string) error {
	if len(c.chroot())+len(node) <= 2*maxDepth {
		return nil
	}
	if depth := strings.Count(c.chroot()+node, "/"); depth > maxDepth {
		return fmt.Errorf("%w: a node %d levels deep, where the limit is %d", ErrTooLarge, depth, maxDepth)
	}
	return nil
}

// checkSet guards a quota's figures, which a server parses as it applies the next write there.
func (c *conn) checkSet(node string) error {
	if strings.HasSuffix(node, "/zookeeper_stats") && strings.HasPrefix(c.chroot()+node, "/zookeeper/quota/") {
		return fmt.Errorf("%w: %.200q is the server's own", zk.ErrInvalidPath, node)
	}
	return nil
}

func (c *conn) checkOps(ops []any) (err error) {
	for i := 0; i < len(ops) && err == nil; i++ {
		switch op := ops[i].(type) {
		case *zk.CreateRequest:
			err = c.checkCreate(op.Path)
		case *zk.SetDataRequest:
			err = c.checkSet(op.Path)
		}
	}
	return err
}

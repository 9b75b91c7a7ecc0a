package recipes

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/reconnect"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// conn is what every call of a recipe goes through. It repeats a call that a busy server has
// turned away, so to a recipe that is only a slow one. It also refuses what would harm
// a cluster, and names a permission that is missing.
type conn struct {
	bare     zkclient.Conn
	r        *recipe
	patience context.Context // for a busy server
}

func (r *recipe) newConn(ctx, patience context.Context) *conn {
	return &conn{r.client.WithContext(ctx), r, patience}
}

// insist makes a call until the server takes it up.
func (c *conn) insist(call func() error) error {
	var backoff reconnect.Backoff
	for {
		err := call()
		if err == nil || !zkclient.ServerBusy(err) {
			return err
		}
		c.r.log(slog.LevelDebug, "retrying", errorAttr(err))
		status := c.r.client.Status()
		reconnect.Pause(c.patience, status.Changed, backoff.Next(status.Timeout/10, c.r.client.UniqueID()))
		if c.patience.Err() != nil {
			return fmt.Errorf("%w: %w", c.patience.Err(), err)
		}
	}
}

func (c *conn) Create(node string, data []byte, flags int32, acl []zk.ACL) (created string, err error) {
	if err := c.checkCreate(node); err != nil {
		return "", err
	}
	size := c.ephemeralSize(node, flags)
	if err := c.reserve(size); err != nil {
		return "", err
	}
	err = c.insist(func() (err error) {
		created, err = c.bare.Create(node, data, flags, acl)
		return err
	})
	c.noteCreate(node, flags, created, err)
	c.unreserve(size)
	return created, needsOnParent(err, "CREATE", node)
}

func (c *conn) CreateContainer(node string, acl []zk.ACL) error {
	err := c.insist(func() error {
		_, err := c.bare.CreateContainer(node, nil, zk.FlagContainer, acl)
		return err
	})
	return needsOnParent(err, "CREATE", node)
}

func (c *conn) Delete(node string, version int32) error {
	err := c.insist(func() error { return c.bare.Delete(node, version) })
	if ignore(err, zk.ErrNoNode) == nil {
		c.r.memo().Ephemerals.Remove(node)
	}
	return needsOnParent(err, "DELETE", node)
}

func (c *conn) Set(node string, data []byte, version int32) (stat *zk.Stat, err error) {
	if err := c.checkSet(node); err != nil {
		return nil, err
	}
	err = c.insist(func() (err error) {
		stat, err = c.bare.Set(node, data, version)
		return err
	})
	return stat, needsPermission(err, "WRITE", node)
}

func (c *conn) SetACL(node string, acl []zk.ACL, version int32) (stat *zk.Stat, err error) {
	err = c.insist(func() (err error) {
		stat, err = c.bare.SetACL(node, acl, version)
		return err
	})
	return stat, needsPermission(err, "ADMIN", node)
}

func (c *conn) Multi(ops ...any) (results []zk.MultiResponse, err error) {
	if err := c.checkOps(ops); err != nil {
		return nil, err
	}
	size := c.ephemeralsSize(ops)
	if err := c.reserve(size); err != nil {
		return nil, err
	}
	err = c.insist(func() (err error) {
		results, err = c.bare.Multi(ops...)
		return err
	})
	c.noteMulti(ops, results, err)
	c.unreserve(size)
	return results, permissionOfMulti(err, ops, results)
}

func (c *conn) Sync(node string) error {
	return c.insist(func() error {
		_, err := c.bare.Sync(node)
		return err
	})
}

func readNode[T any](c *conn, node string, read func(zkclient.Conn, string) (T, *zk.Stat, error)) (value T, stat *zk.Stat, err error) {
	err = c.insist(func() (err error) {
		value, stat, err = read(c.bare, node)
		return err
	})
	return value, stat, needsPermission(err, "READ", node)
}

func readAndWatchNode[T any](
	c *conn, node string, read func(zkclient.Conn, string) (T, *zk.Stat, <-chan zk.Event, error),
) (value T, stat *zk.Stat, events <-chan zk.Event, err error) {
	err = c.insist(func() (err error) {
		value, stat, events, err = read(c.bare, node)
		return err
	})
	return value, stat, events, needsPermission(err, "READ", node)
}

func (c *conn) Exists(node string) (bool, *zk.Stat, error) {
	return readNode(c, node, zkclient.Conn.Exists)
}

func (c *conn) ExistsW(node string) (bool, *zk.Stat, <-chan zk.Event, error) {
	return readAndWatchNode(c, node, zkclient.Conn.ExistsW)
}

func (c *conn) Get(node string) ([]byte, *zk.Stat, error) {
	return readNode(c, node, zkclient.Conn.Get)
}

func (c *conn) GetW(node string) ([]byte, *zk.Stat, <-chan zk.Event, error) {
	return readAndWatchNode(c, node, zkclient.Conn.GetW)
}

func (c *conn) Children(node string) ([]string, *zk.Stat, error) {
	return readNode(c, node, zkclient.Conn.Children)
}

func (c *conn) ChildrenW(node string) ([]string, *zk.Stat, <-chan zk.Event, error) {
	return readAndWatchNode(c, node, zkclient.Conn.ChildrenW)
}

func (c *conn) GetACL(node string) ([]zk.ACL, *zk.Stat, error) {
	return readNode(c, node, zkclient.Conn.GetACL)
}

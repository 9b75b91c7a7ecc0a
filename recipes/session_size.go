package recipes

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/memo"
	"github.com/zksim/zksim/internal/protocol/proto"
)

// A session ends in one transaction, which has the path of each of its ephemeral nodes. Past
// 2 MB that takes a cluster down for good (ZOOKEEPER-4306). So the recipes on a client keep
// to half of that, and leave the rest for the nodes that it makes by other means.
const maxSessionSize = 1_000_000

var errSessionFull = fmt.Errorf("%w: the paths of this client's ephemeral nodes would exceed %d bytes; spread them over more clients",
	ErrTooLarge, maxSessionSize)

// ephemeralSize is what a create adds to its session.
func (c *conn) ephemeralSize(node string, flags int32) int {
	switch flags {
	case zk.FlagEphemeral:
		return c.r.memo().Ephemerals.SizeOf(node)
	case zk.FlagEphemeralSequential:
		return c.r.memo().Ephemerals.SizeOf(node) + sequenceDigits
	}
	return 0
}

func (c *conn) ephemeralsSize(ops []any) (size int) {
	for _, op := range ops {
		if create, ok := op.(*zk.CreateRequest); ok {
			size += c.ephemeralSize(create.Path, create.Flags)
		}
	}
	return size
}

// reserve makes room for nodes that are about to be made, or fails with ErrTooLarge.
func (c *conn) reserve(size int) error {
	ledger := &c.r.memo().Ephemerals
	if size == 0 || ledger.Reserve(size, maxSessionSize) {
		return nil
	}
	if err := ledger.Audit(c.patience, c.r.client.SessionID(), c.dropNodesThatAreGone); err != nil {
		return err
	}
	if !ledger.Reserve(size, maxSessionSize) {
		return errSessionFull
	}
	return nil
}

func (c *conn) unreserve(size int) {
	if size > 0 {
		c.r.memo().Ephemerals.Unreserve(size)
	}
}

func (c *conn) noteCreate(node string, flags int32, created string, err error) {
	ledger := &c.r.memo().Ephemerals
	_, answered := proto.CodeOf(err)
	switch {
	case flags != zk.FlagEphemeral && flags != zk.FlagEphemeralSequential:
	case err == nil:
		ledger.Add(created)
	case answered && proto.TroubleOf(err) == proto.Lasting:
	case flags == zk.FlagEphemeral:
		ledger.Add(node)
	default:
		ledger.AddUnnumbered(node)
	}
}

func (c *conn) noteMulti(ops []any, results []zk.MultiResponse, err error) {
	for i, op := range ops {
		switch op := op.(type) {
		case *zk.CreateRequest:
			created := ""
			if err == nil {
				created = results[i].String
			}
			c.noteCreate(op.Path, op.Flags, created, err)
		case *zk.DeleteRequest:
			if err == nil {
				c.r.memo().Ephemerals.Remove(op.Path)
			}
		}
	}
}

// dropNodesThatAreGone asks the server. The ledger does not hear of an expiry, of
// others' deletes, or of what became of a create that had no reply.
func (c *conn) dropNodesThatAreGone(ledger *memo.Ephemerals) error {
	l := link{conn: c}
	stems := ledger.Unnumbered()
	if err := l.catchUp(); err != nil {
		return err
	}
	listings := map[string][]string{}
	for _, stem := range stems {
		dir, prefix := path.Split(stem)
		if listings[dir] == nil {
			names, err := l.list(path.Clean(dir))
			if errors.Is(err, zk.ErrNoAuth) {
				continue
			} else if err != nil {
				return err
			}
			listings[dir] = append([]string{}, names...)
		}
		for _, name := range listings[dir] {
			if strings.HasPrefix(name, prefix) {
				ledger.Add(dir + name)
			}
		}
		ledger.RemoveUnnumbered(stem)
	}
	nodes := ledger.Nodes()
	return pipeline(c.r.client, len(nodes), func(i int) error {
		found, stat, err := c.Exists(nodes[i])
		if err == nil && (!found || stat.EphemeralOwner != c.r.client.SessionID()) {
			ledger.Remove(nodes[i])
		}
		return ignore(err, zk.ErrNoAuth)
	})
}

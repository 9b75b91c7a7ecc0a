// Package survey shows an operator what is on any ZooKeeper: its nodes, who owns
// them, and who holds or waits for each lock. It only reads.
package survey

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/walk"
	"github.com/zksim/zksim/internal/protocol/describe"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// keptData is how much of a node's data is kept.
const keptData = 256

// Node is a node as it was read.
type Node struct {
	Path string
	Data []byte   // its start
	Stat *zk.Stat // nil if it may not be read
}

// readNodes returns top and the nodes up to maxDepth levels below it, or all if that is
// negative, each before its children. It reads data only where wantData says so.
func readNodes(ctx context.Context, c zkclient.Client, top string, maxDepth int, wantData func(Node) bool) ([]Node, error) {
	if err := zkclient.Retry(ctx, c, func(c zkclient.Conn) error { _, err := c.Sync(top); return err }); err != nil {
		return nil, fmt.Errorf("%s: %w", describe.Path(top), err)
	}
	nodes, err := walk.Tree(ctx, top, func(ctx context.Context, path string, depth int) (Node, []string, error) {
		n := Node{Path: path}
		var children []string
		err := zkclient.Retry(ctx, c, func(c zkclient.Conn) (err error) {
			children, err = n.read(c, wantData)
			return err
		})
		switch {
		case errors.Is(err, zk.ErrNoNode) && depth > 0: // It was deleted meanwhile.
			return Node{}, nil, nil
		case errors.Is(err, zk.ErrNoAuth) && depth > 0, err == nil && depth == maxDepth:
			return n, nil, nil
		case err != nil:
			return Node{}, nil, fmt.Errorf("%s: %w", describe.Path(path), err)
		}
		return n, children, nil
	})
	nodes = slices.DeleteFunc(nodes, func(n Node) bool { return n.Path == "" })
	slices.SortFunc(nodes, inTreeOrder)
	return nodes, err
}

// inTreeOrder has a slash sort first, so that "/a/b" comes before "/a-b".
func inTreeOrder(a, b Node) int {
	return strings.Compare(strings.ReplaceAll(a.Path, "/", "\x00"), strings.ReplaceAll(b.Path, "/", "\x00"))
}

func (n *Node) read(c zkclient.Conn, wantData func(Node) bool) (children []string, err error) {
	children, stat, err := c.Children(n.Path)
	if err != nil {
		return nil, err
	}
	n.Stat = stat
	if stat.DataLength > 0 && wantData(*n) {
		data, _, err := c.Get(n.Path)
		if err != nil {
			return nil, err
		}
		n.Data = slices.Clone(data[:min(len(data), keptData)])
	}
	return children, nil
}

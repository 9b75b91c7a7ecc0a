package survey

import (
	"context"
	"regexp"

	"github.com/zksim/zksim/zkmem/zkclient"
)

// processName is what a recipe's contender holds by default.
var processName = regexp.MustCompile(`^host=[\w.-]* pid=\d+$`)

// Tree is part of a cluster's tree. Its nodes are read at different moments.
type Tree struct {
	Nodes     []Node
	Processes map[int64]string // by session, where one of its nodes tells
}

// ReadTree reads top and the nodes up to depth levels below it, or all if that is negative.
func ReadTree(ctx context.Context, c zkclient.Client, top string, depth int) (Tree, error) {
	nodes, err := readNodes(ctx, c, top, depth, func(Node) bool { return true })
	tree := Tree{nodes, map[int64]string{}}
	for _, n := range nodes {
		if n.Stat != nil && n.Stat.EphemeralOwner != 0 && processName.Match(n.Data) {
			tree.Processes[n.Stat.EphemeralOwner] = string(n.Data)
		}
	}
	return tree, err
}

package zksteer

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/protocol/describe"
	"github.com/zksim/zksim/internal/server/core"
	"github.com/zksim/zksim/internal/server/server"
)

// largestShownWhole is in nodes. A larger snapshot would crowd the run's own out of a report, which walks the tree at every step.
const largestShownWhole = 100

var builtInNodes = core.NewTree().Len()

// treeChanges is what a run has done to its snapshot.
type treeChanges struct {
	origin *core.Tree
	paths  map[string]struct{}
}

func (t *treeChanges) note(path string) { t.paths[path] = struct{}{} }

// DescribeTree returns the tree as text, or only its changes if the run began with a large one.
func (c *Cluster) DescribeTree(nameSession func(int64) string) string {
	if c.changes == nil {
		return c.srv.Inspect().Tree(nameSession)
	}
	c.loop.Hold()
	defer c.loop.Release()
	return c.changes.describe(c.srv.Cluster().Tree(), nameSession)
}

func (t *treeChanges) describe(tree *core.Tree, nameSession func(int64) string) string {
	var text strings.Builder
	fmt.Fprintf(&text, "(the snapshot's %d nodes, with these changes)\n", t.origin.Len()-builtInNodes)
	for _, path := range slices.SortedFunc(maps.Keys(t.paths), parentsFirst) {
		if n := tree.Get(path); n != nil {
			server.WriteNode(&text, n, nameSession)
		} else if t.origin.Get(path) != nil {
			text.WriteString(describe.Path(path) + " (deleted)\n")
		}
	}
	return text.String()
}

// parentsFirst is the order of core.Tree.Walk.
func parentsFirst(a, b string) int {
	return slices.Compare(strings.Split(a, "/"), strings.Split(b, "/"))
}

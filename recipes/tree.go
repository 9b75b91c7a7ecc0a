package recipes

import (
	"context"
	"iter"
	"maps"
	"path"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem/zkclient"
)

// WatchTree yields the node at root and all below it, and from then on the nodes
// that were written, made or deleted; the last have no Stat. Applied in order to
// a map, they reach the server's state after any reconnect or expiry. On the way
// a node may skip states, and different nodes are read at different moments.
//
// The root need not exist. The loop ends by yielding an error, which it also does
// for a node that may not be read. Each node costs two watches and a goroutine.
func WatchTree(ctx context.Context, c zkclient.Client, root string) iter.Seq2[[]Node, error] {
	r := &recipe{client: c, path: root, invalid: checkPath(root)}
	return follow(ctx, r, func() reader[[]Node] {
		m := &treeCache{root: root, written: map[string]writeID{}}
		return m.read
	})
}

// treeCache is what WatchTree has reported of a tree.
type treeCache struct {
	root    string
	written map[string]writeID // the last to each node that exists
	changes []Node             // yet to be yielded

	connection <-chan struct{} // the link's, on which the watches were set
	watched    map[string]*nodeWatches
	inbox      *inbox
}

type nodeWatches struct{ data, children watch }

func (m *treeCache) read(l link) ([]Node, bool, watch, error) {
	var unread []string
	if m.connection != l.changed {
		m.watched, m.inbox = map[string]*nodeWatches{}, newInbox()
		unread = append(slices.Sorted(maps.Keys(m.written)), m.root)
	}
	m.connection = nil // Start afresh if this fails half-way.
	fired, more := m.inbox.collect()
	for _, node := range fired {
		if err := m.refresh(l, node, m.watched[node]); err != nil {
			return nil, false, more, err
		}
	}
	if err := m.discover(l, unread); err != nil {
		return nil, false, more, err
	}
	changes := m.changes
	m.changes = nil
	m.connection = l.changed
	return changes, len(changes) > 0, more, nil
}

// discover reads those of nodes that are not being watched.
func (m *treeCache) discover(l link, nodes []string) error {
	for _, node := range nodes {
		if m.watched[node] == nil {
			if err := m.refresh(l, node, new(nodeWatches)); err != nil {
				return err
			}
		}
	}
	return nil
}

// refresh reads what w no longer watches of a node, and then its new children.
func (m *treeCache) refresh(l link, node string, w *nodeWatches) (err error) {
	if w.data.gone || w.children.gone { // One event fires both.
		*w = nodeWatches{}
	}
	if w.data.triggered || w.data.events == nil {
		if w.data, err = m.readData(l, node); err != nil {
			return err
		}
	}
	if w.data.gone {
		delete(m.watched, node)
		return nil
	}
	var children []string
	if w.data.stat == nil { // The root is missing.
		w.children = watch{}
	} else if w.children.events == nil {
		// If the node is gone, its data watch says so.
		children, w.children, err = l.watchList(node)
		if ignore(err, zk.ErrNoNode) != nil {
			return err
		}
	}
	m.watched[node] = w
	m.inbox.forward(l, node, &w.data, &w.children)

	for i, name := range children {
		children[i] = path.Join(node, name)
	}
	slices.Sort(children)
	return m.discover(l, children)
}

// readData reads and watches a node, and notes how it differs from what was reported.
func (m *treeCache) readData(l link, path string) (watch, error) {
	read := l.watchNode
	if path == m.root { // No parent will say when it is made.
		read = l.watchPath
	}
	w, err := read(path)
	if err != nil {
		return w, err
	}
	node := Node{path, w.data, w.stat}
	if written, known := m.written[path]; known != node.Exists() || known && written != node.written() {
		m.changes = append(m.changes, node)
	}
	m.written[path] = node.written()
	if !node.Exists() {
		delete(m.written, path)
	}
	w.data = nil // It is the caller's.
	return w, nil
}

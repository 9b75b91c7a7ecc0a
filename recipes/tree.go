package recipes

import (
	"context"
	"iter"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem/zkclient"
)

// WatchTree yields the node at root and all below it, and from then on the nodes
// that were written, made or deleted; the last have no Stat. Applied in order to
// a map, they reach the server's state after any reconnect or expiry. On the way
// a node may skip states, and different nodes are read at different moments.
//
// The root need not exist. The loop ends by yielding an error, which it also does
// for a node that may not be read. Each node costs two watches and two goroutines.
func WatchTree(ctx context.Context, c zkclient.Client, root string) iter.Seq2[[]Node, error] {
	r := &recipe{client: c, path: root, invalid: checkPath(root)}
	return follow(ctx, r, func() reader[[]Node] {
		m := &mirror{root: root, written: map[string]int64{}}
		return m.read
	})
}

// mirror is what WatchTree has reported of a tree.
type mirror struct {
	root    string
	written map[string]int64 // the mzxid of each node that exists
	changes []Node           // yet to be yielded

	connection <-chan struct{} // the link's, on which the watches were set
	watched    map[string]bool // by path for a node's data, with listSuffix for its children
	news       *inbox
}

const listSuffix = "//"

func (m *mirror) read(l link) ([]Node, bool, watch, error) {
	var stale []string
	if m.connection != l.changed {
		m.watched, m.news = map[string]bool{}, newInbox()
		stale = append(slices.Sorted(maps.Keys(m.written)), m.root)
	}
	m.connection = nil // Start afresh if this fails half-way.
	fired, more := m.news.collect()
	for _, key := range fired {
		delete(m.watched, key)
		stale = append(stale, strings.TrimSuffix(key, listSuffix))
	}
	for _, node := range stale {
		if err := m.visit(l, node); err != nil {
			return nil, false, more, err
		}
	}
	changes := m.changes
	m.connection, m.changes = l.changed, nil
	return changes, len(changes) > 0, more, nil
}

// visit reads whatever is not being watched, of a node and of its new children.
func (m *mirror) visit(l link, node string) error {
	if !m.watched[node] {
		if err := m.readData(l, node); err != nil {
			return err
		}
	}
	if _, exists := m.written[node]; !exists || m.watched[node+listSuffix] {
		return nil
	}
	names, _, events, err := l.ChildrenW(node)
	if err != nil {
		return ignore(err, zk.ErrNoNode) // Its data watch will say so.
	}
	m.watch(l, watch{events: events}, node+listSuffix)
	slices.Sort(names)
	for _, name := range names {
		if child := path.Join(node, name); !m.watched[child] {
			if err := m.visit(l, child); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *mirror) readData(l link, path string) error {
	read := l.watchNode
	if path == m.root { // No parent will say when it is made.
		read = l.watchPath
	}
	w, err := read(path)
	if err != nil {
		return err
	}
	if !w.gone {
		m.watch(l, w, path)
	}
	node := Node{path, w.data, w.stat}
	if written, known := m.written[path]; known != node.Exists() || known && written != node.written() {
		m.changes = append(m.changes, node)
	}
	if m.written[path] = node.written(); !node.Exists() {
		delete(m.written, path)
	}
	return nil
}

func (m *mirror) watch(l link, w watch, key string) {
	m.watched[key] = true
	m.news.forward(l, w, key)
}

package recipes

import (
	"context"
	"errors"
	"iter"
	"log/slog"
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
// A node below root that may not be read is yielded with Err set. It is tried again
// when its parent changes and after a reconnect, since no watch tells of a new ACL.
//
// The root need not exist. The loop ends by yielding an error. Each node costs two
// watches and a goroutine.
func WatchTree(ctx context.Context, c zkclient.Client, root string, opts ...Option) iter.Seq2[[]Node, error] {
	r := newRecipe(c, root, opts)
	r.invalid = checkPath(root)
	return follow(ctx, &r, func() reader[[]Node] {
		m := &treeCache{recipe: &r, written: map[string]writeID{}, refused: map[string]map[string]bool{}}
		return m.read
	})
}

// treeCache is what WatchTree has reported of a tree.
type treeCache struct {
	*recipe
	written map[string]writeID         // the last to each node that exists; zero if it was refused
	refused map[string]map[string]bool // the nodes that may not be read, by parent
	changes []Node                     // yet to be yielded

	connection <-chan struct{} // the link's, on which the watches were set
	watched    map[string]*nodeWatches
	inbox      *inbox
}

type nodeWatches struct{ data, children watch }

// visit is one reading of whatever is not watched of a node.
type visit struct {
	path string
	*nodeWatches
	readData bool
	names    []string // of its children, if they were listed
	refusal  error
}

func (m *treeCache) read(l link) ([]Node, bool, watches, error) {
	var unread []string
	if m.connection != l.changed {
		m.watched, m.inbox = map[string]*nodeWatches{}, newInbox()
		unread = append(slices.Collect(maps.Keys(m.written)), m.path)
	}
	m.connection = nil // Start afresh if this fails half-way.
	fired, more := m.inbox.collect()
	for level := slices.Concat(unread, fired); len(level) > 0; {
		var err error
		if level, err = m.readLevel(l, level); err != nil {
			return nil, false, watches{}, err
		}
	}
	changes := m.changes
	m.changes = nil
	m.connection = l.changed
	return changes, len(changes) > 0, watches{more}, nil
}

// readLevel reads nodes together, and returns those of their children that are not watched.
func (m *treeCache) readLevel(l link, nodes []string) (next []string, err error) {
	slices.Sort(nodes)
	nodes = slices.Compact(nodes)
	visits := make([]visit, len(nodes))
	for i, node := range nodes {
		w := m.watched[node]
		if w == nil || w.data.gone || w.children.gone { // One event fires both.
			w = new(nodeWatches)
		}
		visits[i] = visit{path: node, nodeWatches: w}
	}
	if err := pipeline(m.client, len(visits), func(i int) error { return m.fetch(l, &visits[i]) }); err != nil {
		return nil, err
	}
	for i := range visits {
		m.apply(l, &visits[i])
	}
	for _, v := range visits {
		next = slices.AppendSeq(next, maps.Keys(m.refused[v.path]))
		for _, name := range v.names {
			if child := path.Join(v.path, name); m.watched[child] == nil {
				next = append(next, child)
			}
		}
	}
	return next, nil
}

// fetch makes a visit's calls. It touches nothing else, so many may run at once.
func (m *treeCache) fetch(l link, v *visit) error {
	read := l.watchNode
	if v.path == m.path { // No parent will say when it is made.
		read = l.watchPath
	}
	v.readData = v.data.events == nil
	err := overlap(m.client, func() (err error) {
		if v.readData {
			v.data, err = read(v.path)
		}
		return err
	}, func() (err error) {
		if v.children.events == nil {
			v.names, v.children, err = l.watchList(v.path)
		}
		return ignore(err, zk.ErrNoNode)
	})
	if errors.Is(err, zk.ErrNoAuth) && v.path != m.path {
		v.refusal, v.names = err, nil
		return nil
	}
	return err
}

// apply reports what a visit found, and waits for the node's next change.
func (m *treeCache) apply(l link, v *visit) {
	if v.refusal != nil {
		m.report(Node{Path: v.path, Err: v.refusal})
	} else if v.readData {
		m.report(Node{Path: v.path, Data: v.data.data, Stat: v.data.stat})
		v.data.data = nil // It is the caller's.
	}
	switch {
	case v.refusal != nil || v.data.gone:
		delete(m.watched, v.path)
		return
	case v.data.stat == nil: // The root is missing.
		v.children = watch{}
	case v.children.events == nil: // It was missing for one of the two reads.
		v.children.triggered = true
	}
	m.watched[v.path] = v.nodeWatches
	m.inbox.forward(l, v.path, &v.data, &v.children)
}

// report notes a node if it differs from what was reported.
func (m *treeCache) report(node Node) {
	there := node.Exists() || node.Err != nil
	if written, known := m.written[node.Path]; known == there && written == node.written() {
		return
	}
	m.changes = append(m.changes, node)
	m.written[node.Path] = node.written()
	if !there {
		delete(m.written, node.Path)
	}

	parent := path.Dir(node.Path)
	if node.Err == nil {
		delete(m.refused[parent], node.Path)
		if len(m.refused[parent]) == 0 {
			delete(m.refused, parent)
		}
		return
	}
	m.log(slog.LevelWarn, "skipped a node", errorAttr(node.Err))
	if m.refused[parent] == nil {
		m.refused[parent] = map[string]bool{}
	}
	m.refused[parent][node.Path] = true
}

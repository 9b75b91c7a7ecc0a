package core

import (
	"cmp"
	"hash/maphash"
	"iter"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-zookeeper/zk"
	"github.com/google/btree"
)

const degree = 16

var (
	// The seed differs from process to process, so the order of entries must never show.
	pathSeed    = maphash.MakeSeed()
	generations atomic.Uint64
)

// entry sorts by the hash of the parent's path, then of its own. Siblings are
// thus neighbours, and a search compares integers without visiting any node.
type entry struct {
	hash uint64
	path string
	node *Node
}

func siblingsOf(parent string) uint64 { return maphash.String(pathSeed, parent) << 32 }

func entryFor(path string) entry {
	parent, _ := Split(path)
	return entry{hash: siblingsOf(parent) | maphash.String(pathSeed, path)>>32, path: path}
}

func (a entry) less(b entry) bool { return a.hash < b.hash || a.hash == b.hash && a.path < b.path }

// indexEntry lists a path under a session or a time.
type indexEntry struct {
	key  int64
	path string
}

func (a indexEntry) less(b indexEntry) bool {
	return a.key < b.key || a.key == b.key && a.path < b.path
}

// Tree is a set of nodes that can be copied in constant time.
type Tree struct {
	nodes      *btree.BTreeG[entry]
	ephemerals *btree.BTreeG[indexEntry] // by owner
	reapable   *btree.BTreeG[indexEntry] // by Node.reapableAt
	generation uint64
	// skew is the tree's clock less its server's. No time passes in a snapshot,
	// which may also go from a real clock to a virtual one.
	skew    int64
	journal *[]edit // if set, it gets each edit
}

// edit is a node that was stored or removed.
type edit struct {
	node    *Node
	removed bool
}

// NewTree returns the tree of a fresh server.
func NewTree() *Tree {
	spare := btree.NewFreeListG[indexEntry](0)
	t := &Tree{
		nodes:      btree.NewWithFreeListG(degree, entry.less, btree.NewFreeListG[entry](0)),
		ephemerals: btree.NewWithFreeListG(degree, indexEntry.less, spare),
		reapable:   btree.NewWithFreeListG(degree, indexEntry.less, spare),
		generation: generations.Add(1),
	}
	for _, e := range builtIns {
		t.nodes.ReplaceOrInsert(e)
	}
	return t
}

// builtIns belong to no generation, so all trees can share them.
var builtIns = func() (entries []entry) {
	for _, n := range []*Node{
		{Path: rootPath, ACL: openACL, children: 1},
		{Path: systemPath, ACL: openACL, children: 2, rank: 1 << 31},
		{Path: configPath, ACL: zk.WorldACL(zk.PermRead), Aversion: -1},
		{Path: quotaPath, ACL: openACL, rank: 1},
	} {
		n.Data = []byte{}
		e := entryFor(n.Path)
		e.node = n
		entries = append(entries, e)
	}
	return entries
}()

// Clone returns an independent copy. It counts as a write to t.
func (t *Tree) Clone() *Tree {
	t.generation = generations.Add(1)
	return &Tree{t.nodes.Clone(), t.ephemerals.Clone(), t.reapable.Clone(), generations.Add(1), t.skew, nil}
}

// record adds later edits to journal. It starts a generation, as earlier journals share the present nodes.
func (t *Tree) record(journal *[]edit) { t.generation, t.journal = generations.Add(1), journal }

func (t *Tree) note(e edit) {
	if t.journal != nil {
		*t.journal = append(*t.journal, e)
	}
}

// redo makes the edits of another tree, in one that is only read. It shares their nodes.
func (t *Tree) redo(edits []edit) {
	for _, e := range edits {
		if e.removed {
			t.remove(e.node)
			continue
		}
		t.link(e.node)
		if e.node.Kind == Ephemeral {
			t.ephemerals.ReplaceOrInsert(indexEntry{e.node.Owner, e.node.Path})
		}
	}
}

// Len is the number of nodes.
func (t *Tree) Len() int { return t.nodes.Len() }

// Get returns the node at path, or nil.
func (t *Tree) Get(path string) *Node {
	e, _ := t.nodes.Get(entryFor(path))
	return e.node
}

// Children returns parent's children in the order of a listing.
func (t *Tree) Children(parent *Node) []*Node {
	if parent.children == 0 {
		return nil
	}
	// Each key is a rank and an index in found, since integers sort fastest.
	found, keys := make([]*Node, 0, parent.children), make([]uint64, 0, parent.children)
	prefix := strings.TrimSuffix(parent.Path, "/")
	t.nodes.AscendGreaterOrEqual(entry{hash: siblingsOf(parent.Path)}, func(e entry) bool {
		if isChild(e.path, prefix) { // Another parent may have the same hash.
			keys = append(keys, uint64(e.node.rank)<<32|uint64(len(found)))
			found = append(found, e.node)
		}
		return len(found) < cap(found)
	})
	slices.Sort(keys)
	children, tied := make([]*Node, len(found)), false
	for i, key := range keys {
		children[i] = found[uint32(key)]
		tied = tied || i > 0 && key>>32 == keys[i-1]>>32
	}
	if tied { // The counter was set by hand, or has run out.
		slices.SortFunc(children, func(a, b *Node) int { return cmp.Or(cmp.Compare(a.rank, b.rank), strings.Compare(a.Path, b.Path)) })
	}
	return children
}

func isChild(path, parentPrefix string) bool {
	name, ok := strings.CutPrefix(path, parentPrefix)
	return ok && len(name) > 1 && name[0] == '/' && strings.IndexByte(name[1:], '/') < 0
}

// Walk yields top and its descendants, parents first, siblings by name.
func (t *Tree) Walk(top *Node) iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for stack := []*Node{top}; len(stack) > 0; {
			n := stack[len(stack)-1]
			if !yield(n) {
				return
			}
			children := t.Children(n)
			slices.SortFunc(children, func(a, b *Node) int { return strings.Compare(b.Path, a.Path) })
			stack = append(stack[:len(stack)-1], children...)
		}
	}
}

// Ephemerals returns the nodes that session owns, in a repeatable order.
func (t *Tree) Ephemerals(session int64) []*Node {
	var owned []*Node
	t.ephemerals.AscendRange(indexEntry{key: session}, indexEntry{key: session + 1}, func(e indexEntry) bool {
		owned = append(owned, t.Get(e.path))
		return true
	})
	slices.SortStableFunc(owned, func(a, b *Node) int {
		return cmp.Or(cmp.Compare(a.rank, b.rank), cmp.Compare(a.Czxid, b.Czxid))
	})
	return owned
}

// Put stores n as it stands, to build a tree from a file. Its parent must be
// there, and no count or zxid of the parent's moves.
func (t *Tree) Put(n Node) {
	if old := t.Get(n.Path); old != nil {
		n.children, n.rank = old.children, old.rank
		t.remove(old)
	} else {
		parentPath, _ := Split(n.Path)
		parent := t.Get(parentPath)
		n.children, n.rank = 0, listingRank(parent.children)
		t.update(parent, func(p *Node) { p.children++ })
	}
	n.ACL = intern(n.ACL)
	n.ttlFrom = n.Mtime + t.skew
	t.insert(&n)
}

// dropEphemerals removes them all, as if their sessions had closed at zxid.
func (t *Tree) dropEphemerals(zxid int64) {
	for t.ephemerals.Len() > 0 {
		e, _ := t.ephemerals.Min()
		parentPath, _ := Split(e.path)
		t.unlink(t.Get(parentPath), t.Get(e.path), zxid)
	}
}

func (t *Tree) insert(n *Node) {
	t.store(n)
	if n.Kind == Ephemeral {
		t.ephemerals.ReplaceOrInsert(indexEntry{n.Owner, n.Path})
	} else if at, ok := n.reapableAt(); ok {
		t.reapable.ReplaceOrInsert(indexEntry{at, n.Path})
	}
}

func (t *Tree) remove(n *Node) {
	t.note(edit{n, true})
	t.nodes.Delete(entryFor(n.Path))
	if n.Kind == Ephemeral {
		t.ephemerals.Delete(indexEntry{n.Owner, n.Path})
	} else if at, ok := n.reapableAt(); ok {
		t.reapable.Delete(indexEntry{at, n.Path})
	}
}

// unlink is remove, with the parent's Stat kept true.
func (t *Tree) unlink(parent, n *Node, zxid int64) {
	t.remove(n)
	t.update(parent, func(p *Node) {
		p.children--
		p.Pzxid = zxid
	})
}

func (t *Tree) store(n *Node) {
	n.generation = t.generation
	t.note(edit{node: n})
	t.link(n)
}

func (t *Tree) link(n *Node) {
	e := entryFor(n.Path)
	e.node = n
	t.nodes.ReplaceOrInsert(e)
}

// update applies change to n, or to a copy if another tree shares n.
func (t *Tree) update(n *Node, change func(*Node)) *Node {
	if n.generation != t.generation {
		n = new(*n)
		t.store(n)
	}
	if at, ok := n.reapableAt(); ok {
		t.reapable.Delete(indexEntry{at, n.Path})
	}
	change(n)
	if at, ok := n.reapableAt(); ok {
		t.reapable.ReplaceOrInsert(indexEntry{at, n.Path})
	}
	return n
}

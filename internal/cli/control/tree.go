package control

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/zksim/zksim/internal/protocol/describe"
	"github.com/zksim/zksim/internal/server/core"
	"github.com/zksim/zksim/internal/server/fixture"
	"github.com/zksim/zksim/zkmem"
)

const (
	defaultChildren = 1000
	maxFixture      = 1 << 30
)

var kinds = [...]string{core.Persistent: "persistent", core.Ephemeral: "ephemeral", core.Container: "container", core.TTL: "ttl"}

// entryJSON is what a listing says of a node.
type entryJSON struct {
	Path     string `json:"path"`
	Kind     string `json:"kind"`
	Owner    string `json:"owner,omitempty"`
	Children int32  `json:"children"`
	Preview  string `json:"preview,omitempty"`
}

func describeEntry(n *core.Node) entryJSON {
	entry := entryJSON{Path: n.Path, Kind: kinds[n.Kind], Children: n.Stat().NumChildren}
	if n.Kind == core.Ephemeral {
		entry.Owner = describe.Session(n.Owner)
	}
	return entry
}

type nodeJSON struct {
	entryJSON
	Data     *string  `json:"data"`
	Base64   []byte   `json:"base64,omitempty"`
	ACL      []string `json:"acl"`
	TTL      int64    `json:"ttlMs,omitempty"`
	Version  int32    `json:"version"`
	Cversion int32    `json:"cversion"`
	Aversion int32    `json:"aversion"`
	Czxid    int64    `json:"czxid"`
	Mzxid    int64    `json:"mzxid"`
	Pzxid    int64    `json:"pzxid"`
	Ctime    int64    `json:"ctime"`
	Mtime    int64    `json:"mtime"`
}

func describeNode(n *core.Node) nodeJSON {
	node := nodeJSON{
		entryJSON: describeEntry(n), TTL: n.TTL, Version: n.Version, Cversion: n.Stat().Cversion, Aversion: n.Aversion,
		Czxid: n.Czxid, Mzxid: n.Mzxid, Pzxid: n.Pzxid, Ctime: n.Ctime, Mtime: n.Mtime,
	}
	switch {
	case !utf8.Valid(n.Data):
		node.Base64 = n.Data
	case n.Data != nil:
		node.Data = new(string(n.Data))
	}
	for _, entry := range n.ACL {
		node.ACL = append(node.ACL, fixture.FormatACL(entry))
	}
	return node
}

// findNode works on a copy of the tree, so that a long listing holds up no client.
func (a treeAPI) findNode(r *http.Request) (*core.Tree, *core.Node, error) {
	path, err := pathParameter(r, "/")
	if err != nil {
		return nil, nil, err
	}
	tree := a.inner.Inspect().Nodes()
	n := tree.Get(path)
	if n == nil {
		return nil, nil, noNode(path)
	}
	return tree, n, nil
}

func noNode(path string) error { return refuse(http.StatusNotFound, "there is no node %q", path) }

func (a treeAPI) showNode(r *http.Request) (nodeJSON, error) {
	_, n, err := a.findNode(r)
	if err != nil {
		return nodeJSON{}, err
	}
	return describeNode(n), nil
}

func (a treeAPI) showTree(r *http.Request) ([]nodeJSON, error) {
	tree, top, err := a.findNode(r)
	if err != nil {
		return nil, err
	}
	nodes := []nodeJSON{}
	for n := range tree.Walk(top) {
		if !core.IsBuiltIn(n.Path) {
			nodes = append(nodes, describeNode(n))
		}
	}
	return nodes, nil
}

type childrenJSON struct {
	Children []entryJSON `json:"children"`
	Before   int         `json:"before"`
	Total    int         `json:"total"`
	Next     string      `json:"next,omitempty"`
}

func (a treeAPI) listChildren(r *http.Request) (childrenJSON, error) {
	limit, err := countParameter(r, "limit", defaultChildren)
	if err != nil {
		return childrenJSON{}, err
	}
	tree, parent, err := a.findNode(r)
	if err != nil {
		return childrenJSON{}, err
	}
	children, prefix := tree.Children(parent), strings.TrimSuffix(parent.Path, "/")+"/"
	total, from := len(children), prefix+r.URL.Query().Get("from")
	children = slices.DeleteFunc(children, func(n *core.Node) bool { return n.Path < from })
	listing := childrenJSON{Children: []entryJSON{}, Before: total - len(children), Total: total}
	for i, n := range firstByName(children, min(limit, total)+1) {
		if i == limit {
			listing.Next = n.Path[len(prefix):]
			break
		}
		entry := describeEntry(n)
		if len(n.Data) > 0 {
			entry.Preview = describe.Data(n.Data)
		}
		listing.Children = append(listing.Children, entry)
	}
	return listing, nil
}

// firstByName returns the first count nodes in the order of their names, without sorting them all.
func firstByName(nodes []*core.Node, count int) (first []*core.Node) {
	trim := func() {
		slices.SortFunc(first, func(a, b *core.Node) int { return strings.Compare(a.Path, b.Path) })
		first = first[:min(len(first), count)]
	}
	var bound string // no later path is among the first
	for _, n := range nodes {
		if bound == "" || n.Path < bound {
			first = append(first, n)
		}
		if len(first) == 2*count {
			trim()
			bound = first[count-1].Path
		}
	}
	trim()
	return first
}

func (a treeAPI) saveFixture(w http.ResponseWriter, r *http.Request) error {
	if err := checkQuery(r, nil); err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	_ = a.srv.Snapshot().WriteFixture(w) // It fails only if the caller has gone.
	return nil
}

func (a treeAPI) loadFixture(w http.ResponseWriter, r *http.Request) error {
	snapshot, err := zkmem.ReadFixture(http.MaxBytesReader(w, r.Body, maxFixture))
	if err != nil {
		return err
	}
	a.srv.Restore(snapshot)
	a.acted(w)
	return nil
}

func (a treeAPI) setSequence(w http.ResponseWriter, r *http.Request) error {
	body, err := readBody[struct {
		Path string `json:"path"`
		Next *int32 `json:"next"`
	}](w, r)
	if err := cmp.Or(err, core.CheckPath(body.Path)); err != nil {
		return err
	}
	if body.Next == nil || *body.Next < 0 {
		return errors.New(`"next" must be a number, 0 or more`)
	}
	if !a.inner.SetSequence(body.Path, *body.Next) {
		return noNode(body.Path)
	}
	a.acted(w)
	return nil
}

package core

import "github.com/go-zookeeper/zk"

// Kind says what ends a node's life.
type Kind uint8

// The kinds of node.
const (
	Persistent Kind = iota
	Ephemeral
	Container
	TTL
)

// Node is a znode. Trees share nodes, so only [Tree.update] may change one, and
// Data and ACL are replaced, never written to.
type Node struct {
	Path                string
	Data                []byte
	ACL                 []zk.ACL
	Czxid, Mzxid, Pzxid int64
	Ctime, Mtime        int64
	Owner               int64 // the session of an Ephemeral
	TTL                 int64 // milliseconds
	Version, Aversion   int32
	Sequence            int32 // children ever created, and so the next suffix
	Kind                Kind

	ttlFrom    int64 // Mtime by the tree's own clock
	children   int32
	rank       uint32 // its place in a listing
	generation uint64 // of the one tree that may change it in place
}

// Stat is what a client sees of n.
func (n *Node) Stat() zk.Stat {
	return zk.Stat{
		Czxid: n.Czxid, Mzxid: n.Mzxid, Pzxid: n.Pzxid, Ctime: n.Ctime, Mtime: n.Mtime,
		Version: n.Version, Cversion: 2*n.Sequence - n.children, Aversion: n.Aversion,
		EphemeralOwner: n.Owner, DataLength: int32(len(n.Data)), NumChildren: n.children,
	}
}

// reapableAt is the millisecond, by the tree's clock, from which a sweep removes n.
func (n *Node) reapableAt() (int64, bool) {
	switch {
	case n.children > 0:
		return 0, false
	case n.Kind == TTL:
		return n.ttlFrom + n.TTL + 1, true
	default:
		return 0, n.Kind == Container && n.Sequence > 0
	}
}

// listingRank turns a node's place in order of creation into its place in a
// listing. Real listings are unsorted, and code must not rely on theirs; going
// by creation rather than name keeps runs with random names repeatable.
func listingRank(nth int32) uint32 { return uint32(nth+1) * 0x9e3779b1 }

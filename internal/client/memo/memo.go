// Package memo is what the recipes on one client share.
package memo

import (
	"log/slog"
	"slices"
	"sync"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/watch"
)

// Memo belongs to a client. The zero value is empty.
type Memo struct {
	Watches watch.Table
	Lasting NodeSet  // nodes that the server will never reap
	Adders  sync.Map // the additions under way, by counter
	ACLs    ACLs

	Ephemerals Ephemerals
	CleanUps   Spacing // of those that the server has refused
	Suspects   Turn    // for handling a queue's item that may have killed its consumers

	// NextCreate, if the client can tell, returns a channel that is closed when it next
	// sends a create. A call made from then on follows that one, without awaiting its reply.
	NextCreate func() <-chan struct{}
	Sequences  Sequences // kept only if NextCreate is set

	// Pipelines is set if calls that are made at once share their round trips.
	Pipelines bool

	// Logger, if set before the client is used, is for recipes that are given none.
	Logger *slog.Logger
}

// Holder has a Memo. A client is one by embedding another, so its users see no method for that,
// and a type of theirs that embeds a client has the same Memo.
type Holder interface{ held() *Memo }

func (m *Memo) held() *Memo { return m }

// Of returns a client's Memo.
func Of(client Holder) *Memo { return client.held() }

// maxNodes bounds a NodeSet, and a byParent. Forgetting a node costs only calls.
const maxNodes = 1024

// byParent has a value for each path that was used lately.
type byParent[V any] map[string]V

func (m *byParent[V]) put(parent string, value V) {
	if _, known := (*m)[parent]; *m == nil || !known && len(*m) == maxNodes {
		*m = make(byParent[V])
	}
	(*m)[parent] = value
}

// NodeSet has the nodes that were added last. A node that is made again is another node.
type NodeSet struct {
	mu    sync.Mutex
	nodes []node
}

type node struct {
	czxid, ctime int64
	path         string
}

// Add notes the node at path that was made in the same write as the one whose Stat is given.
func (s *NodeSet) Add(path string, stat *zk.Stat) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.nodes) == maxNodes {
		s.nodes = slices.Delete(s.nodes, 0, maxNodes/2)
	}
	s.nodes = append(s.nodes, node{stat.Czxid, stat.Ctime, path})
}

// Has reports whether the node was added.
func (s *NodeSet) Has(path string, stat *zk.Stat) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Contains(s.nodes, node{stat.Czxid, stat.Ctime, path})
}

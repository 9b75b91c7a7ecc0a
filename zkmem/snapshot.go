package zkmem

import (
	"sync"

	"github.com/zksim/zksim/internal/server/core"
)

// Snapshot is a tree at one moment, without its ephemeral nodes, which cannot
// outlive their sessions. It never changes, and any number of servers may use it.
// A TTL node has as long left when restored as it had when the snapshot was made.
// The zero Snapshot is the tree of a fresh server.
type Snapshot struct {
	mu    sync.Mutex // Even copying a tree writes to it.
	image core.Image
}

// Snapshot copies the tree, in a time that does not depend on how many
// persistent nodes it has.
func (s *Server) Snapshot() *Snapshot {
	return &Snapshot{image: s.inner().Inspect().Image()}
}

// Restore replaces the tree with a snapshot's, in constant time, and expires
// every session. To start a server from a snapshot, see [From].
func (s *Server) Restore(snapshot *Snapshot) {
	s.faulty("Restore").Restore(snapshot.copy())
}

// Reset makes the server as it was when new, on the same ports and in constant time. It has its
// first tree, every member runs, and no session, partition, injected fault or recorded call is left.
// Only zxids and session ids go on rising. It fails if a stopped member's port has been taken.
func (s *Server) Reset() error { return s.faulty("Reset").Reset() }

var emptySnapshot Snapshot

func (snap *Snapshot) copy() core.Image {
	snap.mu.Lock()
	defer snap.mu.Unlock()
	if snap.image.Tree == nil {
		return core.Image{Tree: core.NewTree()}
	}
	image := snap.image
	image.Tree = image.Tree.Clone()
	return image
}

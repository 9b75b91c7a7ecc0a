package memo

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/zksim/zksim/internal/protocol/proto"
)

const sequenceDigits = 10

// Ephemerals is a ledger of the ephemeral nodes that a client's recipes may have. It errs on the high side.
type Ephemerals struct {
	// Chroot is set before the client is used.
	Chroot string

	mu         sync.Mutex
	size       int // of all that is listed or reserved
	promised   int
	nodes      map[string]struct{}
	unnumbered []string // sequential nodes whose creates had no reply

	auditing     Turn
	auditedAt    time.Time // guarded by auditing
	auditSession int64     // likewise
}

// SizeOf is what a node adds to the transaction that ends its session.
func (e *Ephemerals) SizeOf(node string) int { return len(e.Chroot) + proto.CloseSize(node) }

func (e *Ephemerals) addWithin(sum *int, size, limit int) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if size > 0 && *sum+size > limit {
		return false
	}
	*sum += size
	return true
}

// Reserve counts a create that is under way, if it fits within limit.
func (e *Ephemerals) Reserve(size, limit int) bool { return e.addWithin(&e.size, size, limit) }

// Unreserve undoes Reserve.
func (e *Ephemerals) Unreserve(size int) { e.addWithin(&e.size, -size, 0) }

// Promise counts, in a sum of its own, all that a long-lived recipe may come to need.
func (e *Ephemerals) Promise(size, limit int) bool { return e.addWithin(&e.promised, size, limit) }

// Unpromise undoes Promise.
func (e *Ephemerals) Unpromise(size int) { e.addWithin(&e.promised, -size, 0) }

// Add notes a node that was or may have been made.
func (e *Ephemerals) Add(node string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.nodes == nil {
		e.nodes = make(map[string]struct{})
	}
	before := len(e.nodes)
	e.nodes[node] = struct{}{}
	e.size += (len(e.nodes) - before) * e.SizeOf(node)
}

// Remove notes that a node is gone, whether or not it was added.
func (e *Ephemerals) Remove(node string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	before := len(e.nodes)
	delete(e.nodes, node)
	e.size -= (before - len(e.nodes)) * e.SizeOf(node)
}

// Nodes lists those that were added, sorted.
func (e *Ephemerals) Nodes() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Sorted(maps.Keys(e.nodes))
}

// AddUnnumbered is Add for a sequential node whose number is not known.
func (e *Ephemerals) AddUnnumbered(stem string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.unnumbered = append(e.unnumbered, stem)
	e.size += e.SizeOf(stem) + sequenceDigits
}

// RemoveUnnumbered undoes one AddUnnumbered.
func (e *Ephemerals) RemoveUnnumbered(stem string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if i := slices.Index(e.unnumbered, stem); i >= 0 {
		e.unnumbered = slices.Delete(e.unnumbered, i, i+1)
		e.size -= e.SizeOf(stem) + sequenceDigits
	}
}

// Unnumbered lists those.
func (e *Ephemerals) Unnumbered() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.unnumbered)
}

// Audit has correct bring the ledger in line with the server, unless that was done a moment ago in the same session.
func (e *Ephemerals) Audit(ctx context.Context, session int64, correct func(*Ephemerals) error) error {
	if err := e.auditing.Take(ctx); err != nil {
		return err
	}
	defer e.auditing.End()
	if session == e.auditSession && time.Since(e.auditedAt) < time.Second {
		return nil
	}
	err := correct(e)
	if err == nil {
		e.auditedAt, e.auditSession = time.Now(), session
	}
	return err
}

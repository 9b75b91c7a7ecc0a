package recipes

import (
	"context"

	"github.com/zksim/zksim/zkmem/zkclient"
)

// RWMutex is a fair read-write lock: readers share it, a writer has it alone,
// and nobody is overtaken. Its guarantee ends where [Mutex]'s does, and a Mutex
// on the same path counts as a writer.
//
// It is not reentrant, and has no upgrade or downgrade: a holder that asks
// again queues like anyone else, and may so wait for itself.
type RWMutex struct{ mutex Mutex }

// NewRWMutex returns the read-write lock at path.
func NewRWMutex(c zkclient.Client, path string, opts ...Option) *RWMutex {
	return &RWMutex{*NewMutex(c, path, opts...)}
}

// Lock is [Mutex.Lock] for a writer, which waits for everyone who came earlier.
func (m *RWMutex) Lock(ctx context.Context) (*Hold, error) { return m.mutex.Lock(ctx) }

// TryLock is Lock, but returns [ErrLocked] if anyone holds or waits.
func (m *RWMutex) TryLock(ctx context.Context) (*Hold, error) { return m.mutex.TryLock(ctx) }

// RLock is [Mutex.Lock] for a reader, which waits only for earlier writers.
func (m *RWMutex) RLock(ctx context.Context) (*Hold, error) {
	return lock(ctx, &m.mutex.recipe, sharedMarker, awaitFirst)
}

// TryRLock is RLock, but returns [ErrLocked] if a writer holds or waits.
func (m *RWMutex) TryRLock(ctx context.Context) (*Hold, error) {
	return lock(ctx, &m.mutex.recipe, sharedMarker, failUnlessFirst)
}

// Do is [Mutex.Do] for a writer.
func (m *RWMutex) Do(ctx context.Context, job func(context.Context, *Hold) error) error {
	return do(ctx, m.Lock, job)
}

// RDo is [Mutex.Do] for a reader.
func (m *RWMutex) RDo(ctx context.Context, job func(context.Context, *Hold) error) error {
	return do(ctx, m.RLock, job)
}

// Contenders returns the holders and then the waiters, in order.
func (m *RWMutex) Contenders(ctx context.Context) ([]Contender, error) {
	return m.mutex.Contenders(ctx)
}

package recipes

import (
	"cmp"
	"context"
	"errors"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem/zkclient"
)

// SimpleLock is a lock for which all contenders try to make the same node. It
// has [Mutex]'s guarantee, with the same end, but it is unfair and each release
// wakes every waiter. In return a waiter leaves nothing on the server, so one
// that dies holds nobody up. It cannot exclude other kinds of lock, and
// fails with [ErrForeignNode] if it finds one on its path.
type SimpleLock struct{ recipe }

// NewSimpleLock returns the lock at path. Missing nodes on the way to it are
// made as containers, which the server removes when they are no longer used.
func NewSimpleLock(c zkclient.Client, path string, opts ...Option) *SimpleLock {
	return &SimpleLock{newRecipe(c, path, opts)}
}

// Lock blocks until the caller holds s. ctx bounds only the wait. On error the
// caller holds nothing.
func (s *SimpleLock) Lock(ctx context.Context) (*Hold, error) { return s.contend(ctx, true) }

// TryLock is Lock, but returns [ErrLocked] rather than wait for the holder. It
// does wait for the server.
func (s *SimpleLock) TryLock(ctx context.Context) (*Hold, error) { return s.contend(ctx, false) }

func (s *SimpleLock) contend(ctx context.Context, wait bool) (hold *Hold, err error) {
	c := &claim{recipe: &s.recipe}
	bare := false // parents were made, and may have had no child
	err = s.retry(ctx, func(l link) (err error) {
		switch hold, err = c.try(l); {
		case err == nil:
			go hold.guard(l, c.holder)
		case errors.Is(err, zk.ErrNoNode):
			bare = true
			return cmp.Or(s.makePath(l, s.path, zk.FlagContainer), errAgain)
		case errors.Is(err, ErrLocked):
			bare = false
			if wait {
				return l.awaitChange(s.child(holderName))
			}
		}
		return err
	})
	if err != nil && (c.id != "" || bare) {
		_ = s.finish(ctx, func(l link) error { // The first error is the one to report.
			if err := c.discard(l); err != nil || !bare {
				return err
			}
			return s.abandonPath(l)
		})
	}
	return hold, s.wrap("lock", err)
}

// Holder returns who holds s, or nil. Waiters leave no trace to list.
func (s *SimpleLock) Holder(ctx context.Context) (holder *Contender, err error) {
	err = s.read(ctx, func(l link) error {
		if holder, err = l.contender(s.child(holderName)); holder == nil {
			return err
		}
		holder.Holds = true
		holder.Data, _, err = l.Get(s.child(tokenPrefix + string(holder.Data)))
		return ignore(err, zk.ErrNoNode)
	})
	if err != nil {
		return nil, s.wrap("read the holder of", err)
	}
	return holder, nil
}

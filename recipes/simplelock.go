package recipes

import (
	"cmp"
	"context"
	"errors"
	"log/slog"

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

// Do is [Mutex.Do] for a SimpleLock.
func (s *SimpleLock) Do(ctx context.Context, job func(context.Context, *Hold) error) error {
	return do(ctx, s.Lock, job)
}

func (s *SimpleLock) contend(ctx context.Context, wait bool) (hold *Hold, err error) {
	c := &claim{recipe: &s.recipe}
	emptyParents := false // parents were made, and may have had no child
	err = s.retry(ctx, func(l link) (err error) {
		hold, err = c.try(l)
		switch {
		case err == nil:
			hold.logLife(slog.LevelInfo)
			go hold.monitor(l, c.holder)
		case errors.Is(err, zk.ErrNoNode):
			emptyParents = true
			return cmp.Or(s.makePath(l, s.path, zk.FlagContainer), errAgain)
		case errors.Is(err, ErrLocked):
			emptyParents = false
			if wait {
				return l.awaitChange(s.child(holderName))
			}
		}
		return err
	})
	if err != nil && (c.id != "" || emptyParents) {
		_ = s.cleanUp(ctx, func(l link) error { // The first error is the one to report.
			if err := c.discard(l); err != nil || !emptyParents {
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
		holder, err = readContender(l, s.child(holderName))
		if holder == nil {
			return err
		}
		holder.Holds = true
		if holder.Err == nil {
			holder.Data, _, err = l.Get(s.child(tokenPrefix + string(holder.Data)))
		}
		return ignore(err, zk.ErrNoNode)
	})
	if err != nil {
		return nil, s.wrap("read the holder of", err)
	}
	return holder, nil
}

package recipes

import (
	"context"
	"errors"

	"github.com/zksim/zksim/zkmem/zkclient"
)

// Barrier makes any number of processes wait from the time that it is raised
// until it is lowered. It starts lowered, and does not depend on any session:
// it stays raised if whoever raised it dies.
type Barrier struct {
	moves Counter // how often it was raised or lowered, so odd while it is up
}

// NewBarrier returns the barrier at path.
func NewBarrier(c zkclient.Client, path string, opts ...Option) *Barrier {
	return &Barrier{*NewCounter(c, path, opts...)}
}

// Raise puts the barrier up, unless it is. Its errors are those of [Value.Update].
func (b *Barrier) Raise(ctx context.Context) error {
	return b.moves.value.wrap("raise", b.move(ctx, true))
}

// Lower lets all waiters go. Its errors are those of [Value.Update].
func (b *Barrier) Lower(ctx context.Context) error {
	return b.moves.value.wrap("lower", b.move(ctx, false))
}

func raised(moves int64) bool { return moves%2 != 0 }

var errUnchanged = errors.New("nothing to do")

func (b *Barrier) move(ctx context.Context, up bool) error {
	_, err := b.moves.update(ctx, func(moves int64) (int64, error) {
		if raised(moves) == up {
			return 0, errUnchanged
		}
		return moves + 1, nil
	})
	return ignore(err, errUnchanged)
}

// Wait returns once the barrier has been down at some moment since the call,
// even if it is up again by the time the waiter hears.
func (b *Barrier) Wait(ctx context.Context) error {
	first, err := b.moves.Get(ctx) // A watch on a lowered barrier might never fire, and each takes memory.
	if err != nil || !raised(first) {
		return err
	}
	for node, err := range b.moves.value.Watch(ctx) {
		if err != nil {
			return err
		}
		if moves, err := parseCount(node.Data); err != nil || moves != first {
			return b.moves.value.wrap("wait at", err)
		}
	}
	return nil
}

package memo

import (
	"context"
	"sync"

	"github.com/go-zookeeper/zk"
)

// Turn is had by one at a time. Unlike a mutex it can be waited for beside other things. The zero value is free.
type Turn struct {
	mu    sync.Mutex
	ended chan zk.Event // nil while it is free; of that type so that it can stand for a watch
}

// TryTake takes the turn and returns nil, or returns a channel that is closed when the present one ends.
func (t *Turn) TryTake() <-chan zk.Event {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.ended != nil {
		return t.ended
	}
	t.ended = make(chan zk.Event)
	return nil
}

// Busy is TryTake that takes nothing.
func (t *Turn) Busy() <-chan zk.Event {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.ended
}

// Take waits for the turn.
func (t *Turn) Take(ctx context.Context) error {
	for ended := t.TryTake(); ended != nil; ended = t.TryTake() {
		select {
		case <-ended:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// End is for whoever has the turn.
func (t *Turn) End() {
	t.mu.Lock()
	defer t.mu.Unlock()
	close(t.ended)
	t.ended = nil
}

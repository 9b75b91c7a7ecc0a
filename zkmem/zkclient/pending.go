package zkclient

import (
	"context"
	"sync"
)

// pendingCalls has the calls that go-zookeeper is making for callers who can give up.
type pendingCalls struct {
	mu    sync.Mutex
	calls map[chan struct{}]context.Context // by the channel that closes when each ends
}

// add notes a call, and returns the channel to pass to finish.
func (p *pendingCalls) add(ctx context.Context) chan struct{} {
	done := make(chan struct{})
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.calls == nil {
		p.calls = make(map[chan struct{}]context.Context)
	}
	p.calls[done] = ctx
	return done
}

func (p *pendingCalls) finish(done chan struct{}) {
	p.mu.Lock()
	delete(p.calls, done)
	p.mu.Unlock()
	close(done)
}

// awaitAbandoned keeps a call from overtaking one that gave up, which may not
// even be queued yet. Otherwise a clean-up could miss the node it is after.
func (p *pendingCalls) awaitAbandoned(ctx context.Context) error {
	for ctx.Err() == nil {
		done := p.anyAbandoned()
		if done == nil {
			return nil
		}
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// anyAbandoned goes by contexts, not by callers' having noticed, which would be a race.
func (p *pendingCalls) anyAbandoned() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	for done, ctx := range p.calls {
		if ctx.Err() != nil {
			return done
		}
	}
	return nil
}

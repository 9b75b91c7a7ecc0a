package zkclient

import (
	"context"
	"sync"
)

// maxScanned is among how many contexts a call looks for one that has ended.
const maxScanned = 32

// pendingCalls has the calls that go-zookeeper is making for callers who can give up.
// It keeps a call from overtaking one that gave up, which may not even be queued yet.
// Otherwise a clean-up could miss the node that it is after.
type pendingCalls struct {
	mu        sync.Mutex
	byDone    map[<-chan struct{}]*callGroup
	groups    []*callGroup  // the same; a map that was once large stays slow to range over
	abandoned int           // how many groups are abandoned
	drained   chan struct{} // nil while none is, and closed when the last of them ends
}

// callGroup is the pending calls that share a context.
type callGroup struct {
	ctx       context.Context
	done      <-chan struct{}
	index     int // in groups
	calls     int
	abandoned bool
}

// add notes a call, and returns the group to pass to abandon and finish.
func (p *pendingCalls) add(ctx context.Context) *callGroup {
	done := ctx.Done()
	p.mu.Lock()
	defer p.mu.Unlock()
	g := p.byDone[done]
	if g == nil {
		if p.byDone == nil {
			p.byDone = make(map[<-chan struct{}]*callGroup)
		}
		g = &callGroup{ctx: ctx, done: done, index: len(p.groups)}
		p.byDone[done] = g
		p.groups = append(p.groups, g)
	}
	g.calls++
	return g
}

// abandon must precede the return of a caller who gives up.
func (p *pendingCalls) abandon(g *callGroup) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.markAbandoned(g)
}

func (p *pendingCalls) markAbandoned(g *callGroup) {
	if g.abandoned || g.calls == 0 {
		return
	}
	g.abandoned = true
	p.abandoned++
	if p.drained == nil {
		p.drained = make(chan struct{})
	}
}

// finish notes that go-zookeeper is done with a call.
func (p *pendingCalls) finish(g *callGroup) {
	p.mu.Lock()
	defer p.mu.Unlock()
	g.calls--
	if g.calls > 0 {
		return
	}
	p.remove(g)
	if !g.abandoned {
		return
	}
	p.abandoned--
	if p.abandoned == 0 {
		close(p.drained)
		p.drained = nil
	}
}

func (p *pendingCalls) remove(g *callGroup) {
	last := len(p.groups) - 1
	moved := p.groups[last]
	p.groups[g.index], moved.index = moved, g.index
	p.groups[last] = nil
	p.groups = p.groups[:last]
	delete(p.byDone, g.done)
}

// awaitAbandoned blocks until no call that gave up is pending.
func (p *pendingCalls) awaitAbandoned(ctx context.Context) error {
	for ctx.Err() == nil {
		drained := p.whenDrained()
		if drained == nil {
			return nil
		}
		select {
		case <-drained:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// whenDrained is nil if no pending call has been abandoned. While it is cheap, it also
// finds those whose callers have yet to notice. Order does not need that, but a
// simulation replays only if the answer does not depend on which goroutine runs first.
func (p *pendingCalls) whenDrained() <-chan struct{} {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.groups) <= maxScanned {
		for _, g := range p.groups {
			if g.ctx.Err() != nil {
				p.markAbandoned(g)
			}
		}
	}
	return p.drained
}

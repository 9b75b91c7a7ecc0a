package server

import (
	"context"
	"slices"

	"github.com/zksim/zksim/internal/server/core"
)

// Waits has the callers that wait for a state. Each is tested after every
// request, so it misses none that passes.
type Waits struct {
	s       *Server
	waiting []*waiter
}

type waiter struct {
	met  func(*core.Cluster) bool
	done chan error
}

// Until blocks until met is true, ctx ends or the server closes. It takes the lock.
func (ws *Waits) Until(ctx context.Context, met func(*core.Cluster) bool) error {
	l, w := ws.s.loop, &waiter{met, make(chan error, 1)}
	l.Lock()
	ws.waiting = append(ws.waiting, w)
	l.Unlock()
	stop := context.AfterFunc(ctx, func() {
		l.Lock()
		defer l.Unlock()
		if i := slices.Index(ws.waiting, w); i >= 0 {
			ws.waiting = slices.Delete(ws.waiting, i, i+1)
			w.done <- ctx.Err()
		}
	})
	defer stop()
	return <-w.done
}

// Any reports whether somebody waits. It takes the lock.
func (ws *Waits) Any() bool {
	ws.s.loop.Hold()
	defer ws.s.loop.Release()
	return len(ws.waiting) > 0
}

func (ws *Waits) wake() {
	if len(ws.waiting) > 0 {
		ws.waiting = slices.DeleteFunc(ws.waiting, ws.finish)
	}
}

func (ws *Waits) finish(w *waiter) bool {
	switch {
	case w.met(ws.s.cluster):
		w.done <- nil
	case ws.s.closed:
		w.done <- ErrClosed
	default:
		return false
	}
	return true
}

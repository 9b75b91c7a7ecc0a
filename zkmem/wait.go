package zkmem

import (
	"context"
	"fmt"
	"slices"
)

// waiter is tested after every request, so it misses no passing state.
type waiter struct {
	met  func() bool
	done chan error
}

// WaitForNode blocks until path exists. Like the other waits, it fails if ctx
// ends or the server closes first.
func (s *Server) WaitForNode(ctx context.Context, path string) error {
	return s.wait(ctx, "the node", path, func() bool { return s.cluster.Tree().Get(path) != nil })
}

// WaitForNoNode blocks until path does not exist.
func (s *Server) WaitForNoNode(ctx context.Context, path string) error {
	return s.wait(ctx, "the removal of", path, func() bool { return s.cluster.Tree().Get(path) == nil })
}

// WaitForChildren blocks until path has exactly count children. A missing node has none.
func (s *Server) WaitForChildren(ctx context.Context, path string, count int) error {
	return s.wait(ctx, fmt.Sprintf("%d children of", count), path, func() bool {
		n := s.cluster.Tree().Get(path)
		return n == nil && count == 0 || n != nil && int(n.Stat().NumChildren) == count
	})
}

// WaitForWatch blocks until some client watches path.
func (s *Server) WaitForWatch(ctx context.Context, path string) error {
	return s.wait(ctx, "a watch on", path, func() bool { return len(s.cluster.Watches(path)) > 0 })
}

func (s *Server) wait(ctx context.Context, what, path string, met func() bool) error {
	w := &waiter{met, make(chan error, 1)}
	s.lock()
	s.waiters = append(s.waiters, w)
	s.unlock()
	stop := context.AfterFunc(ctx, func() {
		s.lock()
		defer s.unlock()
		if slices.Contains(s.waiters, w) {
			s.waiters = without(s.waiters, w)
			w.done <- ctx.Err()
		}
	})
	defer stop()
	if err := <-w.done; err != nil {
		return fmt.Errorf("zkmem: waiting for %s %s: %w", what, pathText(path), err)
	}
	return nil
}

func (s *Server) wakeWaiters() {
	if len(s.waiters) == 0 {
		return
	}
	s.waiters = slices.DeleteFunc(s.waiters, func(w *waiter) bool {
		switch {
		case w.met():
			w.done <- nil
		case s.closed:
			w.done <- errClosed
		default:
			return false
		}
		return true
	})
}

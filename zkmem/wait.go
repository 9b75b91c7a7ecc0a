package zkmem

import (
	"context"
	"fmt"

	"github.com/zksim/zksim/internal/protocol/describe"
	"github.com/zksim/zksim/internal/server/core"
)

// WaitForNode blocks until path exists. Like the other waits, it fails if ctx
// ends or the server closes first, and at once if no node could have that path.
func (s *Server) WaitForNode(ctx context.Context, path string) error {
	return s.wait(ctx, "the node", path, func(cl *core.Cluster) bool { return cl.Tree().Get(path) != nil })
}

// WaitForNoNode blocks until path does not exist.
func (s *Server) WaitForNoNode(ctx context.Context, path string) error {
	return s.wait(ctx, "the removal of", path, func(cl *core.Cluster) bool { return cl.Tree().Get(path) == nil })
}

// WaitForChildren blocks until path has exactly count children. A missing node has none.
func (s *Server) WaitForChildren(ctx context.Context, path string, count int) error {
	if count < 0 {
		return fmt.Errorf("zkmem: no node has %d children", count)
	}
	return s.wait(ctx, fmt.Sprintf("%d children of", count), path, func(cl *core.Cluster) bool {
		n := cl.Tree().Get(path)
		return n == nil && count == 0 || n != nil && int(n.Stat().NumChildren) == count
	})
}

// WaitForWatch blocks until some client watches path.
func (s *Server) WaitForWatch(ctx context.Context, path string) error {
	return s.wait(ctx, "a watch on", path, func(cl *core.Cluster) bool { return len(cl.Watches(path)) > 0 })
}

func (s *Server) wait(ctx context.Context, what, path string, met func(*core.Cluster) bool) error {
	if err := core.CheckPath(path); err != nil {
		return fmt.Errorf("zkmem: %w", err)
	}
	if err := s.inner().Waits().Until(ctx, met); err != nil {
		return fmt.Errorf("zkmem: waiting for %s %s: %w", what, describe.Path(path), err)
	}
	return nil
}

// Package walk reads a tree on a cluster, level by level and many nodes at a time.
package walk

import (
	"context"
	"path"
	"sync"
)

// readers is how many nodes are read at a time. The cluster may be busy with real work.
const readers = 64

// Reader reads one node, which is depth levels below the top. It returns what it
// found, and the names of the children to read next. It is called concurrently.
type Reader[T any] func(ctx context.Context, node string, depth int) (found T, children []string, err error)

// Tree returns what read found at top and below it, level by level. The first
// error ends the walk, or each node would wait out an outage anew.
func Tree[T any](ctx context.Context, top string, read Reader[T]) ([]T, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var all []T
	for level, depth := []string{top}, 0; len(level) > 0; depth++ {
		found, children := make([]T, len(level)), make([][]string, len(level))
		var running sync.WaitGroup
		for first := range min(readers, len(level)) {
			running.Go(func() {
				for i := first; i < len(level) && ctx.Err() == nil; i += readers {
					var err error
					if found[i], children[i], err = read(ctx, level[i], depth); err != nil {
						fail(err)
					}
				}
			})
		}
		running.Wait()
		if err := context.Cause(ctx); err != nil {
			return nil, err
		}
		all = append(all, found...)
		level = pathsOf(level, children)
	}
	return all, nil
}

func pathsOf(parents []string, children [][]string) (paths []string) {
	for i, parent := range parents {
		for _, name := range children[i] {
			paths = append(paths, path.Join(parent, name))
		}
	}
	return paths
}

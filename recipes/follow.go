package recipes

import (
	"context"
	"errors"
	"iter"

	"github.com/go-zookeeper/zk"
)

// Node is a node as it was read.
type Node struct {
	Path string
	Data []byte
	Stat *zk.Stat // nil if there is no such node, or it may not be read
	Err  error    // from WatchTree: why it may not be read
}

// Exists reports whether there was such a node to read.
func (n Node) Exists() bool { return n.Stat != nil }

// writeID identifies a write. Its time tells it apart from one with the same zxid,
// on a server that has since lost its data.
type writeID struct {
	made         bool
	zxid, millis int64
}

// written is the last write to the node, or zero.
func (n Node) written() writeID {
	if n.Stat == nil {
		return writeID{}
	}
	return writeID{true, n.Stat.Mzxid, n.Stat.Mtime}
}

// sameNode is false if a node was deleted and made again between two reads.
func sameNode(a, b *zk.Stat) bool { return a.Czxid == b.Czxid && a.Ctime == b.Ctime }

// reader reads some state, and watches for it to change. It reports whether the
// state differs from what it returned last.
type reader[T any] func(link) (state T, differs bool, w watches, err error)

// watches are what a reader waits for. Some may be zero.
type watches [3]watch

var errStopped = errors.New("the loop has ended")

// follow yields the state now and after each change, and at last the error that
// ends it. Each loop over it gets a reader of its own.
func follow[T any](ctx context.Context, r *recipe, newReader func() reader[T]) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		read, first := newReader(), true
		err := r.read(ctx, func(l link) error {
			for {
				state, differs, w, err := read(l)
				if err != nil {
					return err
				}
				if (differs || first) && !yield(state, nil) {
					return errStopped
				}
				first = false
				if err := l.await(&w[0], &w[1], &w[2]); err != nil {
					return err
				}
			}
		})
		if !errors.Is(err, errStopped) {
			var none T
			yield(none, r.wrap("watch", err))
		}
	}
}

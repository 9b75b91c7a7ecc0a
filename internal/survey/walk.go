// Package survey shows an operator what is on any ZooKeeper: its nodes, who owns
// them, and who holds or waits for each lock. It only reads.
package survey

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/describe"
	"github.com/zksim/zksim/zkmem/zkclient"
)

const (
	// readers is how many nodes are read at a time. The cluster may be busy with real work.
	readers = 64
	// keptData is how much of a node's data is kept.
	keptData = 256
)

// Node is a node as it was read.
type Node struct {
	Path string
	Data []byte   // its start
	Stat *zk.Stat // nil if it may not be read
}

// walk returns top and the nodes up to depth levels below it, or all if that is
// negative, each before its children. It reads data only where wantData says so.
func walk(ctx context.Context, c zkclient.Client, top string, depth int, wantData func(Node) bool) ([]Node, error) {
	if err := zkclient.Retry(ctx, c, func(c zkclient.Conn) error { _, err := c.Sync(top); return err }); err != nil {
		return nil, fmt.Errorf("%s: %w", describe.Path(top), err)
	}
	var nodes []Node
	for level := []string{top}; len(level) > 0; depth-- {
		visits := visitAll(ctx, c, level, wantData)
		level = nil
		for _, v := range visits {
			switch {
			case v.err == nil, errors.Is(v.err, zk.ErrNoAuth) && v.Path != top:
				nodes = append(nodes, v.Node)
			case !errors.Is(v.err, zk.ErrNoNode) || v.Path == top:
				return nil, fmt.Errorf("%s: %w", describe.Path(v.Path), v.err)
			}
			if depth != 0 {
				level = append(level, v.children...)
			}
		}
	}
	slices.SortFunc(nodes, func(a, b Node) int {
		return strings.Compare(strings.ReplaceAll(a.Path, "/", "\x00"), strings.ReplaceAll(b.Path, "/", "\x00"))
	})
	return nodes, nil
}

type visit struct {
	Node
	children []string
	err      error
}

func visitAll(ctx context.Context, c zkclient.Client, paths []string, wantData func(Node) bool) []visit {
	ctx, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	visits := make([]visit, len(paths))
	var running sync.WaitGroup
	for first := range min(readers, len(paths)) {
		running.Go(func() {
			for i := first; i < len(paths); i += readers {
				v := &visits[i]
				v.Path = paths[i]
				v.err = zkclient.Retry(ctx, c, func(c zkclient.Conn) error { return v.read(c, wantData) })
				if zkclient.LinkFailed(v.err) { // Or each node would wait out the outage anew.
					giveUp(v.err)
				}
			}
		})
	}
	running.Wait()
	return visits
}

func (v *visit) read(c zkclient.Conn, wantData func(Node) bool) error {
	names, stat, err := c.Children(v.Path)
	if err != nil {
		return err
	}
	v.Stat = stat
	if stat.DataLength > 0 && wantData(v.Node) {
		data, _, err := c.Get(v.Path)
		if err != nil {
			return err
		}
		v.Data = slices.Clone(data[:min(len(data), keptData)])
	}
	for _, name := range names {
		v.children = append(v.children, path.Join(v.Path, name))
	}
	return nil
}

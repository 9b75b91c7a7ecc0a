package recipes

import (
	"context"
	"errors"

	"github.com/go-zookeeper/zk"
)

// Contender is a holder or a waiter as the server shows it. One that has died
// is shown until its session expires.
type Contender struct {
	Node    string // its node's path
	Data    []byte // from WithData or Campaign
	Session int64
	Fence   int64 // what its Hold.Fence is, or will be
	Shared  bool  // it is a reader
	Holds   bool  // it has nobody to wait for
}

// readContender reads a contender's node. It returns nil if that is gone.
func readContender(l link, node string) (*Contender, error) {
	data, stat, err := l.Get(node)
	if errors.Is(err, zk.ErrNoNode) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return &Contender{Node: node, Data: data, Session: stat.EphemeralOwner, Fence: stat.Czxid}, nil
}

func listContenders(ctx context.Context, r *recipe, capacity int) ([]Contender, error) {
	var all []Contender
	err := r.read(ctx, func(l link) error {
		all = nil
		names, err := listLine(l, r.path)
		allShared := true
		for _, p := range sortedContenders(names) {
			c, err := readContender(l, r.child(p.name))
			if err != nil {
				return err
			}
			if c != nil {
				allShared = allShared && p.shared
				c.Shared = p.shared
				c.Holds = allShared || len(all) < capacity
				all = append(all, *c)
			}
		}
		return err
	})
	if err != nil {
		return nil, r.wrap("list the contenders for", err)
	}
	return all, nil
}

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
	Err     error // set, and Data, Session and Fence not, if its node may not be read
}

// readContender reads a contender's node. It returns nil if that is gone.
func readContender(l link, node string) (*Contender, error) {
	data, stat, err := l.Get(node)
	return newContender(node, data, stat, err)
}

// newContender makes a contender of what a read has returned.
func newContender(node string, data []byte, stat *zk.Stat, err error) (*Contender, error) {
	switch {
	case errors.Is(err, zk.ErrNoAuth):
		return &Contender{Node: node, Err: err}, nil
	case err != nil || stat == nil:
		return nil, ignore(err, zk.ErrNoNode)
	}
	return &Contender{Node: node, Data: data, Session: stat.EphemeralOwner, Fence: stat.Czxid}, nil
}

func listContenders(ctx context.Context, r *recipe) ([]Contender, error) {
	var all []Contender
	err := r.read(ctx, func(l link) error {
		names, err := r.listLine(l)
		if err != nil {
			return err
		}
		line := sortedContenders(names)
		read := make([]*Contender, len(line))
		err = pipeline(r.client, len(line), func(i int) (err error) {
			read[i], err = readContender(l, r.child(line[i].name))
			return err
		})
		all = nil
		var present []position
		for i, c := range read {
			if c != nil {
				c.Shared = line[i].shared
				all, present = append(all, *c), append(present, line[i])
			}
		}
		for i := range holders(present) {
			all[i].Holds = true
		}
		return err
	})
	if err != nil {
		return nil, r.wrap("list the contenders for", err)
	}
	return all, nil
}

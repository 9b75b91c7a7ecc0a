package recipes

import (
	"context"
	"errors"
	"hash/crc32"
	"iter"
	"path"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem/zkclient"
)

// Value is one persistent node's data, to read, watch and update without a lock.
// Get and Update are linearizable, as long as nobody deletes the node during an
// update: ZooKeeper's versions start again with each node.
//
// A node that another client made may be a container, so an update first gives
// it a child that keeps the server from reaping it. Remove it with [DeleteTree].
// For that child, and for the receipt that makes a lost reply harmless, an update
// needs the CREATE and DELETE permissions on the node as well as READ and WRITE.
type Value struct{ recipe }

// NewValue returns the value at path. The first update makes the node.
func NewValue(c zkclient.Client, path string, opts ...Option) *Value {
	return &Value{newRecipe(c, path, opts)}
}

// Get returns the node, with every write that was made before the call. A
// missing node is no error.
func (v *Value) Get(ctx context.Context) (Node, error) {
	node, err := v.get(ctx, v.read)
	return node, v.wrap("get", err)
}

// get reads the node through v.read or v.retry.
func (v *Value) get(ctx context.Context, run func(context.Context, func(link) error) error) (Node, error) {
	node := Node{Path: v.path}
	err := run(ctx, func(l link) error {
		data, stat, err := l.Get(v.path)
		if err == nil {
			node.Data, node.Stat = data, stat
		}
		return ignore(err, zk.ErrNoNode)
	})
	return node, err
}

// Update reads the data, passes it to change, and writes the result unless
// somebody else has written meanwhile, in which case it starts again. So change
// may be called many times; it gets nil for a missing node, and its error ends
// the update. Update returns what it wrote.
//
// A lost reply never applies an update twice. After an error nothing was
// written, unless that is [ErrOutcomeUnknown].
func (v *Value) Update(ctx context.Context, change func(old []byte) ([]byte, error)) ([]byte, error) {
	data, err := v.update(ctx, change)
	return data, v.wrap("update", err)
}

func (v *Value) update(ctx context.Context, change func([]byte) ([]byte, error)) ([]byte, error) {
	read := v.read
	for conflicts := 0; ; conflicts++ {
		began := time.Now()
		old, err := v.get(ctx, read)
		if err != nil {
			return nil, err
		}
		read = v.retry // A client's reads never go back, so catching up once is enough.
		data, err := change(old.Data)
		if err == nil {
			err = checkData(data)
		}
		if err != nil {
			return nil, err
		}
		if err := v.replace(ctx, old, data); err == nil {
			return data, nil
		} else if !errors.Is(err, errAgain) {
			return nil, err
		}
		if err := v.backOff(ctx, conflicts, time.Since(began)); err != nil {
			return nil, err
		}
	}
}

// backOff spreads out writers that keep colliding, of whom only one can win
// each time. It waits for a random number of attempts, more after each conflict.
func (v *Value) backOff(ctx context.Context, conflicts int, attempt time.Duration) error {
	const maxDoublings, longestAttempt = 6, 20 * time.Millisecond
	draw := crc32.ChecksumIEEE([]byte(v.client.UniqueID())) // Unlike package rand, it replays in a simulation.
	wait := min(attempt, longestAttempt) << min(conflicts, maxDoublings) * time.Duration(draw%256) / 256
	if conflicts == 0 || wait == 0 {
		return nil
	}
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// replace writes data over old. It returns errAgain if it surely did not, and another attempt may.
func (v *Value) replace(ctx context.Context, old Node, data []byte) (err error) {
	if old.Exists() {
		err = v.overwrite(ctx, old, data)
	} else {
		err = v.create(ctx, data)
	}
	switch {
	case errors.Is(err, errReplyAndSessionLost):
		if now, getErr := v.get(ctx, v.read); getErr != nil || now.written() != old.written() {
			return err
		}
	case errors.Is(err, zk.ErrNoNode) && !old.Exists():
		if err := v.retry(ctx, func(l link) error { return v.makePath(l, path.Dir(v.path), zk.FlagPersistent) }); err != nil {
			return err
		}
	case !errors.Is(err, zk.ErrBadVersion) && !errors.Is(err, zk.ErrNodeExists) && !errors.Is(err, zk.ErrNoNode):
		return err
	}
	return errAgain
}

func (v *Value) overwrite(ctx context.Context, old Node, data []byte) error {
	if err := v.pin(ctx, old); err != nil {
		return err
	}
	set := &zk.SetDataRequest{Path: v.path, Data: data, Version: old.Stat.Version}
	_, err := v.commit(ctx, func(l link, receipt string) ([]any, error) {
		acl, err := v.acl.recent(l, v.path)
		return []any{set, receiptOp(receipt, acl)}, err
	})
	return err
}

func (v *Value) create(ctx context.Context, data []byte) error {
	results, err := v.commit(ctx, func(l link, receipt string) ([]any, error) {
		acl, err := v.acl.current(l, path.Dir(v.path))
		node := createOp(v.path, append([]byte{}, data...), zk.FlagPersistent, acl)
		stamp := &zk.SetDataRequest{Path: receipt} // Its result has the zxid of the node, too.
		return []any{node, receiptOp(receipt, acl), stamp}, err
	})
	if err == nil && len(results) > 0 {
		v.memo().Lasting.Add(v.path, results[2].Stat)
	}
	return err
}

// Watch yields the node as it is, missing or not, and again after each write,
// creation or deletion. It may skip states, but never goes back, and it reaches
// the server's after any reconnect or expiry. It ends by yielding an error.
func (v *Value) Watch(ctx context.Context) iter.Seq2[Node, error] {
	return follow(ctx, &v.recipe, func() reader[Node] {
		var last writeID
		return func(l link) (Node, bool, watches, error) {
			w, err := l.watchPath(v.path)
			if err != nil {
				return Node{}, false, watches{}, err
			}
			node, before := Node{Path: v.path, Data: w.data, Stat: w.stat}, last
			last = node.written()
			return node, last != before, watches{w}, nil
		}
	})
}

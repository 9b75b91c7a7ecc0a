package recipes

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem/zkclient"
)

const (
	itemsName  = "items"
	itemPrefix = "item-"
)

// Queue is a first-in, first-out queue of tasks for any number of producers and
// consumers. An item is added once, is claimed by one consumer at a time, and
// stays until that one acknowledges it.
//
// Delivery is at least once: an item goes back if it is released or its
// consumer's session ends, perhaps after the work was done. Items first go out
// in the order in which they were put, though two Takes that overlap in time may
// get theirs in either order. One that went back, or was left for a Take that then
// failed or stalled, goes out ahead of the rest as soon as a consumer hears of it.
//
// A Queue remembers what it has listed, so keep it rather than make one for each Take.
type Queue struct {
	recipe
	threshold         int64
	takers, consumers *takerPool // for Take and for Consume, which passes over items that must wait
	deadLetters       func() *Queue
	unsealedVersion   atomic.Int32 // of the items' parent, as last seen
}

// NewQueue returns the queue at path, which is made when it is first needed and then stays.
func NewQueue(c zkclient.Client, path string, opts ...Option) *Queue {
	return NewThresholdQueue(c, path, 1, opts...)
}

// NewThresholdQueue returns a queue that hands out nothing until threshold items
// have been put. From then on it is an ordinary queue, for good, even if it runs
// empty. The threshold is not stored: all consumers must give the same one.
func NewThresholdQueue(c zkclient.Client, path string, threshold int, opts ...Option) *Queue {
	r := newRecipe(c, path, opts).requirePositive("threshold", threshold)
	return &Queue{
		recipe: r, threshold: int64(threshold), takers: newTakerPool(), consumers: newTakerPool(),
		deadLetters: sync.OnceValue(func() *Queue {
			dead := NewQueue(c, r.child(deadLettersName), opts...)
			dead.invalid = r.invalid // Only the caller's path is held to the limit.
			return dead
		}),
	}
}

func (q *Queue) itemsDir() string { return q.child(itemsName) }

func (q *Queue) itemPath(number int64) string { return q.itemsDir() + "/" + itemName(number) }

// beside returns a recipe for another node of the queue's, whose nodes get the items' ACL.
func (q *Queue) beside(l link, node string) (*recipe, error) {
	acl, err := q.acl.recent(l, q.itemsDir())
	return &recipe{client: q.client, path: node, acl: aclSource{fixed: acl}, data: q.data, logger: q.logger}, err
}

func (q *Queue) makeBeside(l link, node string) error {
	r, err := q.beside(l, node)
	if err == nil {
		err = r.makeIfMissing(l, node)
	}
	return ignore(err, zk.ErrNoNode) // The queue has been deleted.
}

// Put adds an item at the back, and never adds it twice. After an error it was
// not added, unless that is [ErrOutcomeUnknown]: the reply was lost, and ctx,
// the client or the session ended before Put could ask.
func (q *Queue) Put(ctx context.Context, data []byte) error {
	return q.wrap("put on", q.put(ctx, data))
}

func (q *Queue) put(ctx context.Context, data []byte) error {
	if err := checkData(data); err != nil {
		return err
	}
	dir := q.itemsDir()
	for {
		results, err := q.addItem(ctx, data)
		var mend func(link) error
		switch {
		case errors.Is(err, zk.ErrNoNode):
			mend = func(l link) error { return q.makePath(l, dir, zk.FlagPersistent) }
		case errors.Is(err, zk.ErrBadVersion):
			mend = q.checkUnsealed
		case errors.Is(err, zk.ErrNodeExists):
			mend = q.skipNumber
		case err == nil && len(results) > 0 && itemNumber(results[1].String[len(dir)+1:]) >= lastItem:
			q.seal(ctx)
			return nil
		default:
			return err
		}
		if err := q.retry(ctx, mend); err != nil {
			return err
		}
	}
}

func (q *Queue) addItem(ctx context.Context, data []byte) ([]zk.MultiResponse, error) {
	dir := q.itemsDir()
	return q.commit(ctx, func(l link, receipt string) ([]any, error) {
		acl, err := q.acl.current(l, dir)
		return []any{q.unsealedOp(), createOp(dir+"/"+itemPrefix, data, zk.FlagSequence, acl), receiptOp(receipt, acl)}, err
	})
}

// Take claims the first item that nobody has claimed, waiting for one if need
// be. ctx bounds only the wait. Call Ack or Release on the item.
//
// It neither counts attempts nor waits between them, as [Queue.Consume] does.
func (q *Queue) Take(ctx context.Context) (*Item, error) {
	item, err := q.takers.take(ctx, q, nil)
	return item, q.wrap("take from", err)
}

// Len returns how many items are in the queue, claimed or not.
func (q *Queue) Len(ctx context.Context) (int, error) {
	length := 0
	err := q.read(ctx, func(l link) error {
		found, stat, err := l.Exists(q.itemsDir())
		if found && err == nil {
			length = int(stat.NumChildren)
		}
		return err
	})
	return length, q.wrap("measure", err)
}

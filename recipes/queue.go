package recipes

import (
	"cmp"
	"context"
	"errors"
	"math"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem/zkclient"
)

const (
	itemsName  = "items"
	itemPrefix = "item-"
	// lastItem is where a queue is sealed. It leaves numbers for puts under way.
	lastItem = math.MaxInt32 - 1<<20
)

// Queue is a first-in, first-out queue of tasks for any number of producers and
// consumers. An item is added once, is claimed by one consumer at a time, and
// stays until that one acknowledges it.
//
// Delivery is at least once: an item goes back if it is released or its
// consumer's session ends, perhaps after the work was done. Items first go out
// in the order in which they were put. One that went back goes out ahead of the
// rest as soon as a consumer hears of it.
//
// A Queue remembers what it has listed, so keep it rather than make one for each Take.
type Queue struct {
	recipe
	taking  chan struct{} // held by the Take that uses backlog
	backlog backlog
}

// NewQueue returns the queue at path, which is made when it is first needed and then stays.
func NewQueue(c zkclient.Client, path string, opts ...Option) *Queue {
	return NewThresholdQueue(c, path, 1, opts...)
}

// NewThresholdQueue returns a queue that hands out nothing until threshold items
// have been put. From then on it is an ordinary queue, for good, even if it runs
// empty. The threshold is not stored: all consumers must give the same one.
func NewThresholdQueue(c zkclient.Client, path string, threshold int, opts ...Option) *Queue {
	q := &Queue{recipe: newRecipe(c, path, opts).requirePositive("threshold", threshold), taking: make(chan struct{}, 1)}
	q.backlog = backlog{dir: q.child(itemsName), threshold: int64(threshold), inbox: newInbox()}
	return q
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
	dir := q.backlog.dir
	for {
		results, err := q.addItem(ctx, data)
		switch {
		case errors.Is(err, zk.ErrNoNode):
			if err := q.retry(ctx, func(l link) error { return q.makePath(l, dir, zk.FlagPersistent) }); err != nil {
				return err
			}
			continue
		case errors.Is(err, zk.ErrBadVersion), errors.Is(err, zk.ErrNodeExists):
			return ErrSequenceOverflow
		case err == nil && len(results) > 0 && itemNumber(results[1].String[len(dir)+1:]) >= lastItem:
			_ = q.cleanUp(ctx, func(l link) error { // The item is in, and the next Put would try again.
				_, err := l.Set(dir, []byte("sealed"), -1)
				return err
			})
		}
		return err
	}
}

func (q *Queue) addItem(ctx context.Context, data []byte) ([]zk.MultiResponse, error) {
	dir := q.backlog.dir
	return q.commit(ctx, func(l link, receipt string) ([]any, error) {
		acl, err := q.acl.current(l, dir)
		unsealed := &zk.CheckVersionRequest{Path: dir, Version: 0}
		return []any{unsealed, createOp(dir+"/"+itemPrefix, data, zk.FlagSequence, acl), receiptOp(receipt, acl)}, err
	})
}

// offer returns the next item to try.
func (q *Queue) offer(l link) (*Item, error) {
	name, err := q.backlog.next(l)
	if err != nil {
		return nil, err
	}
	acl, err := q.acl.recent(l, q.backlog.dir)
	if err == nil {
		return q.newItem(name, acl), nil
	}
	q.backlog.forget(0) // The item has not had its turn.
	return nil, cmp.Or(ignore(err, zk.ErrNoNode), errAgain)
}

// Take claims the first item that nobody has claimed, waiting for one if need
// be. ctx bounds only the wait. Call Ack or Release on the item.
func (q *Queue) Take(ctx context.Context) (*Item, error) {
	select {
	case q.taking <- struct{}{}:
		defer func() { <-q.taking }()
	case <-ctx.Done():
		return nil, q.wrap("take from", ctx.Err())
	}
	var item *Item
	err := q.retry(ctx, func(l link) error {
		q.backlog.use(l)
		for {
			if item == nil {
				var err error
				if item, err = q.offer(l); err != nil {
					return err
				}
			}
			switch err := item.take(l); {
			case errors.Is(err, ErrLocked):
				if err := q.backlog.park(l, item.name); err != nil {
					return err
				}
			case errors.Is(err, errNewerThanListing): // The queue was deleted and made again.
				q.backlog.forget(item.claim.czxid)
			case errors.Is(err, zk.ErrNoNode):
				q.backlog.misses++
			default:
				return err
			}
			item = nil
		}
	})
	if err == nil {
		q.backlog.misses = 0
		return item, nil
	}
	if item != nil && item.claim.id == "" {
		q.backlog.inbox.post(item.name)
	} else if item != nil {
		_ = q.cleanUp(ctx, item.thenOffer(item.claim.discard)) // The first error is the one to report.
	}
	return nil, q.wrap("take from", err)
}

// Len returns how many items are in the queue, claimed or not.
func (q *Queue) Len(ctx context.Context) (int, error) {
	length := 0
	err := q.read(ctx, func(l link) error {
		found, stat, err := l.Exists(q.backlog.dir)
		if found && err == nil {
			length = int(stat.NumChildren)
		}
		return err
	})
	return length, q.wrap("measure", err)
}

package recipes

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/go-zookeeper/zk"
)

// A consumer that has fallen behind the others lists again, rather than try
// every item that is gone, once its misses in a row have cost about as much.
const (
	usualMisses       = 16
	namesPerRoundTrip = 256
)

// backlog is a consumer's memory of a queue, which spares it a listing for each
// item. It offers each name once, and again only when it may have become free.
type backlog struct {
	dir       string
	threshold int64
	inbox     *inbox

	connection <-chan struct{} // the link's, on which the rest was learned
	listing    watch
	created    int64             // dir's czxid: another dir has other numbers
	listedAt   int64             // no item that was listed has a higher czxid
	passed     int64             // the items up to this number have been offered
	fresh      []string          // the listed items after those, in order
	returned   []string          // the passed items that may be free again, in order
	parked     map[string]*watch // on the claims of items that others have
	misses     int               // items in a row that were gone
}

// itemNumber is an item's place in the queue, or -1 for any other name.
func itemNumber(name string) int64 {
	digits, ok := strings.CutPrefix(name, itemPrefix)
	number, err := strconv.ParseInt(digits, 10, 32)
	if !ok || err != nil || len(digits) < sequenceDigits {
		return -1
	}
	return int64(uint32(number)) // One that has overflowed comes last.
}

func byItemNumber(a, b string) int { return cmp.Compare(itemNumber(a), itemNumber(b)) }

// use forgets whatever was learned on another connection than l's.
func (b *backlog) use(l link) {
	if b.connection != l.changed {
		b.connection = l.changed
		b.listedAt = 0 // Zxids go back if the server has lost its data.
		b.forget(0)
	}
}

// forget makes the next listing start afresh. It will cover the given czxid.
func (b *backlog) forget(seen int64) {
	b.listing = watch{triggered: true}
	b.listedAt = max(b.listedAt, seen)
	b.created = 0
	b.fresh, b.returned = nil, nil
	b.parked = map[string]*watch{}
}

// next returns the first item that may be free, waiting for one if need be.
func (b *backlog) next(l link) (name string, err error) {
	for {
		behind := b.misses > usualMisses+len(b.fresh)/namesPerRoundTrip
		if (len(b.fresh) == 0 || behind) && b.listing.fired() {
			if err := b.list(l); err != nil {
				return "", err
			}
		}
		names, more := b.inbox.collect()
		for _, name := range append(names, b.unpark()...) {
			if i, known := slices.BinarySearchFunc(b.returned, name, byItemNumber); !known && itemNumber(name) <= b.passed {
				b.returned = slices.Insert(b.returned, i, name)
			}
		}
		switch {
		case len(b.returned) > 0:
			name, b.returned = b.returned[0], b.returned[1:]
			return name, nil
		case len(b.fresh) > 0:
			name, b.fresh = b.fresh[0], b.fresh[1:]
			b.passed = itemNumber(name)
			return name, nil
		}
		if err := b.await(l, &more); err != nil {
			return "", err
		}
	}
}

// unpark returns the items whose claims may have ended.
func (b *backlog) unpark() (names []string) {
	for name, claim := range b.parked {
		if claim.fired() {
			delete(b.parked, name)
			names = append(names, name)
		}
	}
	return names
}

// await blocks until an item may have come or become free. Its goroutines end with it, so that a Queue
// which is dropped leaves none behind.
func (b *backlog) await(l link, more *watch) error {
	if len(b.parked) == 0 {
		return l.await(&b.listing, more)
	}
	waiting := l
	var stop context.CancelFunc
	waiting.ctx, stop = context.WithCancel(l.ctx)
	defer stop()
	claims := newInbox()
	_, ended := claims.collect()
	for name, claim := range b.parked {
		claims.forward(waiting, name, new(*claim))
	}
	return l.await(&b.listing, more, &ended)
}

func (b *backlog) list(l link) error {
	names, listing, err := l.watchChildren(b.dir)
	if err != nil {
		return err
	}
	b.listing = listing
	b.fresh = nil
	b.misses = 0
	stat := listing.stat
	if stat == nil || stat.Czxid != b.created {
		b.passed, b.returned = -1, nil
	}
	if stat == nil || childrenEverMade(stat) < b.threshold {
		return nil
	}
	b.created = stat.Czxid
	b.listedAt = max(b.listedAt, stat.Pzxid)
	b.fresh = slices.DeleteFunc(names, func(name string) bool { return itemNumber(name) <= b.passed })
	slices.SortFunc(b.fresh, byItemNumber)
	return nil
}

// park offers an item again when the claim on it has ended.
func (b *backlog) park(l link, name string) error {
	if b.parked[name] != nil {
		return nil
	}
	holder, err := l.watchNode(b.dir + "/" + name + "/" + holderName)
	if err != nil || holder.gone {
		return cmp.Or(err, errAgain)
	}
	b.parked[name] = &holder
	return nil
}

// childrenEverMade is the node's next sequence number. Cversion counts those made and those deleted.
func childrenEverMade(stat *zk.Stat) int64 {
	return int64(uint32(stat.Cversion+stat.NumChildren) / 2)
}

package recipes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"
)

// candidate is an item that may be free.
type candidate struct {
	number      int64
	seenClaimed bool  // so it is worth a watch if it still is
	suspect     bool  // it has had a consumer, so look before claiming it
	waitedFor   int64 // the zxid of the failed attempt whose delay has been waited out
}

func byNumber(a, b candidate) int { return cmp.Compare(a.number, b.number) }

// itemNumber is an item's place in the queue, or -1 for any other name.
func itemNumber(name string) int64 {
	digits, ok := strings.CutPrefix(name, itemPrefix)
	number, err := strconv.ParseInt(digits, 10, 32)
	if !ok || err != nil || len(digits) < sequenceDigits {
		return -1
	}
	return int64(uint32(number)) // One that has overflowed comes last.
}

func itemName(number int64) string { return fmt.Sprintf("%s%010d", itemPrefix, int32(number)) }

// delayed is an item that is not to be tried before a given time.
type delayed struct {
	candidate
	until time.Time
}

// backlog is a consumer's memory of a queue, which spares it a listing for each
// item. An item that it has listed is in one of its lists until it is gone, or is
// the consumer's own, which comes back through the inbox.
type backlog struct {
	dir       string
	threshold int64
	inbox     *inbox

	connection <-chan struct{} // the link's, on which the rest was learned
	listing    watch
	created    int64 // dir's czxid: another dir has other numbers
	listedAt   int64 // no item that was listed has a higher czxid
	highest    int64 // the last number that was listed

	candidates  []candidate // in order
	busy        []candidate // claimed by others; most will be gone by the next look, and need no watch
	busyChecked time.Time
	parked      map[int64]*watch // on the claims that have lasted
	delayed     []delayed        // soonest first
}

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
	b.clear()
}

func (b *backlog) clear() {
	b.highest = -1
	b.candidates, b.busy, b.delayed = nil, nil, nil
	b.parked = map[int64]*watch{}
}

// list adds the items that are new, and drops the candidates that are gone.
func (b *backlog) list(l link) error {
	names, listing, err := l.watchChildren(b.dir)
	if err != nil {
		return err
	}
	b.listing = listing
	stat := listing.stat
	if stat == nil || stat.Czxid != b.created {
		b.clear()
	}
	if stat == nil || childrenEverMade(stat) < b.threshold {
		return nil
	}
	b.created = stat.Czxid
	b.listedAt = max(b.listedAt, stat.Pzxid)
	numbers := make([]int64, len(names))
	for i, name := range names {
		numbers[i] = itemNumber(name)
	}
	slices.Sort(numbers)
	b.candidates = slices.DeleteFunc(b.candidates, func(c candidate) bool {
		_, listed := slices.BinarySearch(numbers, c.number)
		return !listed
	})
	for _, number := range numbers {
		if number > b.highest {
			b.candidates = append(b.candidates, candidate{number: number})
			b.highest = number
		}
	}
	return nil
}

// add makes items candidates again, unless they are from a listing that was forgotten.
func (b *backlog) add(returned ...candidate) {
	var front []candidate
	end := 0
	for _, c := range returned {
		if i, known := slices.BinarySearchFunc(b.candidates, c, byNumber); known {
			b.candidates[i].suspect = true
		} else if c.number <= b.highest {
			c.suspect = true
			front, end = append(front, c), max(end, i)
		}
	}
	front = append(front, b.candidates[:end]...)
	slices.SortFunc(front, byNumber)
	front = slices.CompactFunc(front, func(a, b candidate) bool { return a.number == b.number })
	b.candidates = slices.Replace(b.candidates, 0, end, front...)
}

func (b *backlog) remove(c candidate) {
	if i, known := slices.BinarySearchFunc(b.candidates, c, byNumber); known {
		copy(b.candidates[1:], b.candidates[:i]) // It is near the front of what may be a long list.
		b.candidates = b.candidates[1:]
	}
}

func (b *backlog) delay(c candidate, wait time.Duration) {
	until := time.Now().Add(wait)
	i, _ := slices.BinarySearchFunc(b.delayed, until, func(d delayed, t time.Time) int { return d.until.Compare(t) })
	b.delayed = slices.Insert(b.delayed, i, delayed{c, until})
}

// skipBelow takes it on trust that the items before a number have been claimed. It returns how many those are.
func (b *backlog) skipBelow(number int64) int {
	end, _ := slices.BinarySearchFunc(b.candidates, candidate{number: number}, byNumber)
	start := end
	for _, c := range slices.Backward(b.candidates[:end]) {
		if c.suspect { // It may have come back.
			start--
			b.candidates[start] = c
		} else {
			b.busy = append(b.busy, c)
		}
	}
	b.candidates = b.candidates[start:]
	return start
}

// busyIsStale is true once it is worth looking for items that others have given
// back. That takes a listing, so a long queue does it less often.
func (b *backlog) busyIsStale() bool {
	const timePerItem = 100 * time.Microsecond
	return time.Since(b.busyChecked) >= max(time.Second, time.Duration(len(b.candidates))*timePerItem)
}

// recheckBusy makes candidates of the items that others had.
func (b *backlog) recheckBusy(l link) error {
	b.busyChecked = time.Now()
	if len(b.busy) == 0 {
		return nil
	}
	count := len(b.busy)
	b.add(b.busy...)
	b.busy = nil
	if b.listingBeats(count) {
		return b.list(l)
	}
	return nil
}

// listingBeats reports whether one listing is a cheaper way than so many reads to learn what is gone.
func (b *backlog) listingBeats(reads int) bool {
	const usualMisses, namesPerRead = 16, 256
	return reads > usualMisses+len(b.candidates)/namesPerRead && b.listing.fired()
}

// gather makes candidates of the items that may have become free. It returns a watch on the inbox.
func (b *backlog) gather() watch {
	names, more := b.inbox.collect()
	var returned []candidate
	for _, name := range names {
		returned = append(returned, candidate{number: itemNumber(name)})
	}
	for number, claim := range b.parked {
		if claim.fired() {
			delete(b.parked, number)
			returned = append(returned, candidate{number: number})
		}
	}
	for len(b.delayed) > 0 && !time.Now().Before(b.delayed[0].until) {
		returned = append(returned, b.delayed[0].candidate)
		b.delayed = b.delayed[1:]
	}
	b.add(returned...)
	return more
}

// await blocks until an item may have come or become free, or one of the others has
// fired, or until the deadline unless that is zero. Its goroutines end with it, so
// that a Queue which is dropped leaves none behind.
func (b *backlog) await(l link, deadline time.Time, inbox, other *watch) error {
	if len(b.delayed) > 0 && (deadline.IsZero() || b.delayed[0].until.Before(deadline)) {
		deadline = b.delayed[0].until
	}
	if len(b.parked) == 0 && deadline.IsZero() {
		return l.await(&b.listing, inbox, other)
	}
	waiting := l
	var stop context.CancelFunc
	waiting.ctx, stop = context.WithCancel(l.ctx)
	defer stop()
	wakers := newInbox()
	_, woken := wakers.collect()
	for _, claim := range b.parked {
		wakers.forward(waiting, "", new(*claim))
	}
	if other != nil {
		wakers.forward(waiting, "", new(*other))
	}
	if !deadline.IsZero() {
		defer time.AfterFunc(time.Until(deadline), func() { wakers.post("") }).Stop()
	}
	return l.await(&b.listing, inbox, &woken)
}

// childrenEverMade is the node's next sequence number. Cversion counts those made and those deleted.
func childrenEverMade(stat *zk.Stat) int64 {
	return int64(uint32(stat.Cversion+stat.NumChildren) / 2)
}

package recipes

import (
	"strconv"
	"time"

	"github.com/go-zookeeper/zk"
)

const attemptsName = "attempts"

// attempts is the record of how often Consume has claimed an item. It is kept
// beside the items, since a child of the item would make an older Ack fail.
type attempts struct {
	count    int64
	zxid     int64 // of the record's last write; zero if there is no record
	version  int32
	written  time.Time // by the server's clock
	cutShort bool      // the last claim ended with no write to the record, as when its consumer dies
}

func (q *Queue) attemptsPath(number int64) string {
	return q.child(attemptsName) + "/" + itemName(number)
}

// readAttempts reads the record of the item whose Stat is given.
func (q *Queue) readAttempts(l link, number int64, item *zk.Stat) (attempts, error) {
	data, stat, err := l.Get(q.attemptsPath(number))
	if err != nil {
		return attempts{}, ignore(err, zk.ErrNoNode)
	}
	a := attempts{zxid: stat.Mzxid, version: stat.Version, written: time.UnixMilli(stat.Mtime)}
	if stat.Mzxid >= item.Czxid { // Else it is of an earlier item with the same number.
		count, _ := parseCount(data) // Whoever wrote something else has reset it.
		a.count, a.cutShort = max(count, 0), stat.Mzxid < item.Pzxid
	}
	return a, nil
}

// dropAttempts removes the record of an item that is gone, which only Consume does in the same write.
func (q *Queue) dropAttempts(l link, number int64) error {
	found, _, err := l.Exists(q.attemptsPath(number))
	if found && err == nil {
		err = l.remove(q.attemptsPath(number))
	}
	return ignore(err, zk.ErrNoAuth)
}

// sweepAttempts removes the records of all items that are gone.
func (q *Queue) sweepAttempts(l link) error {
	names, err := l.list(q.child(attemptsName))
	if err != nil {
		return err
	}
	return pipeline(q.client, len(names), func(i int) error {
		number := itemNumber(names[i])
		found, _, err := l.Exists(q.itemPath(number))
		if found || err != nil {
			return ignore(err, zk.ErrNoAuth)
		}
		return q.dropAttempts(l, number)
	})
}

// countAttempt makes the item's claim count as an attempt, so that one is counted
// even if the consumer dies. A claim that is discarded unused is not.
func (i *Item) countAttempt(before attempts) {
	i.Attempt, i.before = int(before.count)+1, before
	i.claim.alsoOnRelease = i.setAttemptsOps(i.Attempt - 1)
}

// attemptOps are for the multi that claims the item. They fail if the record has changed since it was read.
func (i *Item) attemptOps() []any {
	record, count := i.queue.attemptsPath(i.number), strconv.AppendInt(nil, int64(i.Attempt), 10)
	switch {
	case i.Attempt == 0:
		return nil
	case i.before.zxid == 0:
		return []any{createOp(record, count, zk.FlagPersistent, i.claim.acl.fixed)}
	}
	return []any{&zk.SetDataRequest{Path: record, Data: count, Version: i.before.version}}
}

// setAttemptsOps are for the multi that releases the item. Its delay runs from that write.
func (i *Item) setAttemptsOps(count int) []any {
	return []any{&zk.SetDataRequest{Path: i.queue.attemptsPath(i.number), Data: strconv.AppendInt(nil, int64(count), 10), Version: -1}}
}

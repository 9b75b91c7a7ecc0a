package recipes

import (
	"context"
	"math"

	"github.com/go-zookeeper/zk"
)

// A queue whose numbers are nearly used up is sealed, by a write to its items' parent. Every Put
// checks that node's version, so that it needs no read to find out.
const (
	lastItem = math.MaxInt32 - 1<<20 // It leaves numbers for puts under way.
	sealMark = "sealed"
)

func (q *Queue) unsealedOp() *zk.CheckVersionRequest {
	return &zk.CheckVersionRequest{Path: q.itemsDir(), Version: q.unsealedVersion.Load()}
}

// seal is for a Put whose item is in. If it fails, the next Put tries again.
func (q *Queue) seal(ctx context.Context) {
	_ = q.retry(ctx, func(l link) error {
		_, err := l.Set(q.itemsDir(), []byte(sealMark), -1)
		return err
	})
}

// checkUnsealed follows a Put that has met another version. Anybody may have written there, as from a shell.
func (q *Queue) checkUnsealed(l link) error {
	data, stat, err := l.Get(q.itemsDir())
	switch {
	case err != nil:
		return ignore(err, zk.ErrNoNode)
	case string(data) == sealMark || childrenEverMade(stat) > lastItem:
		return ErrSequenceOverflow
	}
	q.unsealedVersion.Store(stat.Version)
	return nil
}

// skipNumber follows a Put whose number was taken by a node that somebody has made by hand.
func (q *Queue) skipNumber(l link) error {
	if err := q.checkUnsealed(l); err != nil {
		return err
	}
	return ignore(l.countChild(q.itemsDir()), zk.ErrNoNode)
}

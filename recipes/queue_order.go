package recipes

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"
)

// patience is how long an item is left for a consumer who is ahead in line, and may be dead.
func (t *take) patience() time.Duration { return t.queue.client.Status().Timeout / 20 }

// awaitSkipped keeps the queue's order: a Take returns only once the items before
// its own have been claimed, so that no later Take can get one of those.
func (t *take) awaitSkipped(ctx context.Context) {
	if len(t.skipped) == 0 {
		return
	}
	waiting, stop := context.WithTimeout(ctx, t.patience())
	defer stop()
	if t.queue.retry(waiting, t.watchSkipped) == nil {
		return
	}
	t.queue.log(slog.LevelInfo, "stopped waiting for the consumers ahead", slog.Int("items", len(t.skipped)))
	if ctx.Err() == nil {
		go func() {
			evicting, stop := context.WithTimeout(context.Background(), t.patience())
			defer stop()
			_ = t.queue.retry(evicting, t.line.evict) // Whoever is held up next tries again.
		}()
	}
}

// dropClaimedSkips shares the round trip that confirms a claim, and so mostly spares awaitSkipped one.
func (t *take) dropClaimedSkips(l link) {
	claimed := make([]bool, len(t.skipped))
	_ = pipeline(t.queue.client, len(t.skipped), func(i int) error { // awaitSkipped sees to those that are left.
		found, stat, err := l.Exists(t.queue.itemPath(t.skipped[i].number))
		claimed[i] = err == nil && (!found || stat.Pzxid != t.skipped[i].changed)
		return err
	})
	for i := range slices.Backward(claimed) {
		if claimed[i] {
			t.skipped = slices.Delete(t.skipped, i, i+1)
		}
	}
}

func (t *take) watchSkipped(l link) error {
	unclaimed := make([]*watch, len(t.skipped))
	err := pipeline(t.queue.client, len(t.skipped), func(i int) error {
		_, w, err := l.watchList(t.queue.itemPath(t.skipped[i].number))
		if err == nil && w.stat.Pzxid == t.skipped[i].changed {
			unclaimed[i] = &w
		}
		return ignore(ignore(err, zk.ErrNoNode), zk.ErrNoAuth)
	})
	for _, w := range unclaimed {
		if w != nil && err == nil {
			err = l.await(w)
		}
	}
	return err
}

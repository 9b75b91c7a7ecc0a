package ensemble

import (
	"context"
	"fmt"
	"sync"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// startBulk has every client read a tree of large nodes again and again, while they also rewrite it.
func (s *soak) startBulk() (stop func()) {
	const nodes, size = 40, 100_000
	ctx, cancel := context.WithCancel(s.ctx)
	var running sync.WaitGroup
	large := func([]byte) ([]byte, error) { return make([]byte, size), nil }
	for i := range nodes {
		running.Go(func() {
			_, err := recipes.NewValue(s.clients["roaming"], fmt.Sprint("/bulk/", i)).Update(ctx, large)
			s.expect("a bulk write", err, context.Canceled, recipes.ErrOutcomeUnknown)
		})
	}
	for _, c := range s.clients {
		running.Go(func() {
			for ctx.Err() == nil {
				s.expect("a bulk read", readTree(ctx, c, "/bulk"), context.Canceled)
			}
		})
	}
	return func() {
		cancel()
		running.Wait()
	}
}

func readTree(ctx context.Context, c zkclient.Client, root string) error {
	for _, err := range recipes.WatchTree(ctx, c, root) {
		return err
	}
	return nil
}

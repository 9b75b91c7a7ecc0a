package trial

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem/zktest"
)

// Mutex has clients contend for a recipes.Mutex for the given time, and returns a
// summary. It fails if two holds are live at once, or a fence does not rise.
func Mutex(ctx context.Context, env *zktest.Env, duration time.Duration) (string, error) {
	return run(ctx, env, env.Connect, duration, tryMutex)
}

func tryMutex(t *trial) string {
	var (
		mu     sync.Mutex
		latest *recipes.Hold
		holds  int
	)
	checkHold := func(hold *recipes.Hold) {
		mu.Lock()
		defer mu.Unlock()
		overlaps := latest != nil && latest.Context().Err() == nil
		switch {
		case hold.Context().Err() != nil: // It ended before it could be compared.
			return
		case overlaps:
			t.fail(fmt.Errorf("two holders, with the fences %#x and %#x", latest.Fence(), hold.Fence()))
		case latest != nil && hold.Fence() <= latest.Fence():
			t.fail(fmt.Errorf("the fence went from %#x to %#x", latest.Fence(), hold.Fence()))
		}
		latest = hold
		holds++
	}

	var contenders sync.WaitGroup
	for _, c := range t.clients {
		contenders.Go(func() {
			mutex := recipes.NewMutex(c, t.env.Path("mutex"))
			for first := true; first || t.working.Err() == nil; first = false {
				hold, err := mutex.Lock(t.ctx)
				t.expect(err)
				if err != nil {
					return
				}
				checkHold(hold)
				t.work(c)
				t.expect(hold.Unlock(t.ctx), recipes.ErrLost)
			}
		})
	}
	contenders.Wait()
	return fmt.Sprintf("%d holds, one at a time", holds)
}

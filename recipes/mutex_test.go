package recipes_test

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem"
)

func TestTenCountToTen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		srv := zkmem.Start(t)
		count := 0
		var wg sync.WaitGroup
		for range 10 {
			wg.Go(func() {
				hold, err := recipes.NewMutex(srv.Connect(), "/a/b").Lock(t.Context())
				if err != nil {
					t.Error(err)
					return
				}
				seen := count
				time.Sleep(time.Minute)
				count = seen + 1
				if err := hold.Unlock(t.Context()); err != nil {
					t.Error(err)
				}
			})
		}
		wg.Wait()
		if count != 10 {
			t.Errorf("count = %d", count)
		}
	})
}

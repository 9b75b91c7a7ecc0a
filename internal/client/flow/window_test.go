package flow_test

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zksim/zksim/internal/client/flow"
)

const timeout = 10 * time.Second

// link serves calls one after another, and notes the longest that any has waited in it.
type link struct {
	mu      sync.Mutex
	freeAt  time.Time
	longest time.Duration
}

func (l *link) carry(service, latency time.Duration) {
	l.mu.Lock()
	wait := max(time.Until(l.freeAt), 0) + service
	l.freeAt, l.longest = time.Now().Add(wait), max(l.longest, wait)
	l.mu.Unlock()
	time.Sleep(wait + latency)
}

func TestAWindowFillsALinkButNotItsQueue(t *testing.T) {
	for name, c := range map[string]struct {
		load             flow.Load
		service, latency time.Duration
	}{
		"a narrow link": {flow.Load{Bytes: 20_000}, 100 * time.Millisecond, time.Millisecond},
		"a long one":    {flow.Load{Bytes: 100_000, Writes: true}, 10 * time.Millisecond, 100 * time.Millisecond},
		"a slow server": {flow.Load{Writes: true}, 10 * time.Millisecond, time.Millisecond},
	} {
		synctest.Test(t, func(t *testing.T) {
			const calls = 2000
			var (
				l       link
				calling sync.WaitGroup
			)
			w, began := flow.NewWindow(), time.Now()
			w.SetTimeout(timeout)
			w.SetStrict(true)
			for range calls {
				calling.Go(func() {
					pass, _ := w.Enter(t.Context(), c.load) // The context does not end.
					l.carry(c.service, c.latency)
					w.Leave(pass)
				})
			}
			calling.Wait()
			if took := time.Since(began); l.longest > timeout/8 || took > calls*c.service*11/10 {
				t.Errorf("%s: all took %v, and one waited %v in the link", name, took, l.longest)
			}
		})
	}
}

func TestACallThatGivesUpLeavesItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w, large := flow.NewWindow(), flow.Load{Bytes: 1 << 20}
		w.SetStrict(true)
		first, _ := w.Enter(t.Context(), large) // The window is empty.
		ctx, cancel := context.WithCancel(t.Context())
		var entered, failed atomic.Int32
		for _, call := range []struct {
			ctx  context.Context
			load flow.Load
		}{{ctx, large}, {t.Context(), large}, {t.Context(), flow.Load{}}} {
			go func() {
				if _, err := w.Enter(call.ctx, call.load); err != nil {
					failed.Add(1)
				} else {
					entered.Add(1)
				}
			}()
			synctest.Wait()
		}
		cancel()
		synctest.Wait()
		small := entered.Load()
		w.Leave(first)
		synctest.Wait()
		if small != 1 || entered.Load() != 2 || failed.Load() != 1 {
			t.Errorf("%d overtook the large call, %d entered, and %d failed", small, entered.Load(), failed.Load())
		}
	})
}

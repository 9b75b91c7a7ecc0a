package recipes

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/go-zookeeper/zk"
)

// adder gathers the additions that one client makes to one counter. Those that
// come while a write is under way share the next, instead of racing for it.
type adder struct {
	counter *Counter
	forget  func() // removes it from its client

	mu      sync.Mutex
	waiting []*addition
	retired bool // it has been forgotten, and takes no more
}

// addition is a call to Add that waits for a shared write. The adder's lock guards it.
type addition struct {
	delta int64
	done  chan struct{}
	sum   int64
	err   error

	included  bool   // it is part of a write that may be applied
	withdrawn bool   // its caller has gone
	leave     func() // tells its batch so; nil until it has one
}

// adderKey tells apart counters that cannot share a write.
type adderKey struct{ path, acl string }

// add makes the addition itself if no other is under way.
func (c *Counter) add(ctx context.Context, delta int64) (int64, error) {
	adders := &c.value.memo().Adders
	for {
		own := &adder{counter: c, forget: func() { adders.Delete(c.key) }}
		found, busy := adders.LoadOrStore(c.key, own)
		if !busy {
			defer own.handOver()
			return c.update(ctx, func(count int64) (int64, error) { return checkedSum(count, delta) })
		}
		a := found.(*adder)
		if call := a.enqueue(delta); call != nil {
			return a.await(ctx, call)
		}
	}
}

// enqueue returns nil if a has just retired.
func (a *adder) enqueue(delta int64) *addition {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.retired {
		return nil
	}
	call := &addition{delta: delta, done: make(chan struct{})}
	a.waiting = append(a.waiting, call)
	return call
}

func (a *adder) await(ctx context.Context, call *addition) (int64, error) {
	select {
	case <-call.done:
		return call.sum, call.err
	case <-ctx.Done():
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	call.withdrawn = true
	if call.leave != nil {
		call.leave()
	} else {
		a.waiting = slices.DeleteFunc(a.waiting, func(other *addition) bool { return other == call })
	}
	if call.included {
		return 0, outcomeUnknown(ctx.Err())
	}
	return 0, ctx.Err()
}

// handOver starts a write for those who wait, or retires. That write is no one
// caller's: it is cancelled only when all have gone.
func (a *adder) handOver() {
	a.mu.Lock()
	defer a.mu.Unlock()
	batch := a.waiting
	a.waiting = nil
	if len(batch) == 0 {
		a.retired = true
		a.forget()
		return
	}
	ctx, cancel := context.WithCancel(context.Background())
	present := len(batch)
	for _, call := range batch {
		call.leave = func() {
			present--
			if present == 0 {
				cancel()
			}
		}
	}
	go func() {
		defer a.handOver()
		defer cancel()
		a.write(ctx, batch)
	}()
}

func (a *adder) write(ctx context.Context, batch []*addition) {
	err := outcomeUnknown(zk.ErrClosing) // A simulated crash ends the goroutine within the update.
	defer func() {
		for _, call := range batch {
			if err != nil {
				call.sum, call.err = 0, cmp.Or(call.err, err)
			}
			close(call.done)
		}
	}()
	_, err = a.counter.update(ctx, func(count int64) (int64, error) { return a.sum(count, batch) })
}

// sum adds to count each addition that is still wanted, and fits.
func (a *adder) sum(count int64, batch []*addition) (int64, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	err := errUnchanged
	for _, call := range batch {
		call.sum, call.err = checkedSum(count, call.delta)
		call.included = call.err == nil && !call.withdrawn
		if call.included {
			count, err = call.sum, nil
		}
	}
	return count, err
}

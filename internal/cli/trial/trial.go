// Package trial runs a recipe on a cluster, in real time and under link faults,
// and checks its guarantee. "zksim conform" prints the outcome.
package trial

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"github.com/zksim/zksim/zkmem/zkclient"
	"github.com/zksim/zksim/zkmem/zktest"
)

const (
	clientCount = 4
	pace        = 5 * time.Millisecond // between two pieces of work, to be light on the cluster
)

// trial is a recipe at work, in real time, on links that fail.
type trial struct {
	env     *zktest.Env
	clients []zkclient.Client
	timeout time.Duration // of a session, as granted

	ctx     context.Context // ends with the trial; its cause is the first failure
	fail    context.CancelCauseFunc
	working context.Context // ends when no more work is to be started

	faults       atomic.Int64
	forcedExpiry atomic.Bool

	mu   sync.Mutex
	cuts map[int64]int // partitions under way, by session
}

type connector func(context.Context) (zkclient.Client, error)

func run(ctx context.Context, env *zktest.Env, connect connector, duration time.Duration, try func(*trial) string) (string, error) {
	t := &trial{env: env, cuts: make(map[int64]int)}
	for range clientCount {
		c, err := connect(ctx)
		if err != nil {
			return "", err
		}
		defer c.Close()
		t.clients = append(t.clients, c)
		t.timeout = c.Status().Timeout
	}
	limit := duration + t.expiryWait() + time.Minute
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("still not finished after %v", limit))
	defer cancel()
	t.ctx, t.fail = context.WithCancelCause(ctx)
	defer t.fail(nil)
	var stopWork context.CancelFunc
	t.working, stopWork = context.WithTimeout(t.ctx, duration)

	var faults sync.WaitGroup
	faults.Go(t.makeFaults)
	summary := try(t)
	stopWork()
	faults.Wait()
	return fmt.Sprintf("%s, under %d link faults", summary, t.faults.Load()), context.Cause(t.ctx)
}

// expiryWait is long enough for every abandoned session to expire.
func (t *trial) expiryWait() time.Duration { return 4 * t.timeout }

// expect fails the trial on any error but those given.
func (t *trial) expect(err error, allowed ...error) {
	for _, harmless := range allowed {
		if errors.Is(err, harmless) {
			return
		}
	}
	if err != nil {
		t.fail(err)
	}
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// makeFaults breaks and stalls links, briefly enough for their sessions to live.
func (t *trial) makeFaults() {
	sleep(t.working, t.timeout/20)
	for t.working.Err() == nil {
		session := t.clients[rand.N(len(t.clients))].SessionID()
		if rand.N(3) > 0 {
			t.env.Disconnect(session)
			t.faults.Add(1)
		} else {
			t.cut(t.working, session, rand.N(t.timeout/4))
		}
		sleep(t.working, rand.N(t.timeout/10))
	}
}

// cut partitions a session for a while. Where two cuts overlap, the last to end heals it.
func (t *trial) cut(ctx context.Context, session int64, length time.Duration) {
	t.faults.Add(1)
	t.mu.Lock()
	t.cuts[session]++
	t.env.Partition(session)
	t.mu.Unlock()

	sleep(ctx, length)
	t.mu.Lock()
	defer t.mu.Unlock()
	t.cuts[session]--
	if t.cuts[session] == 0 {
		t.env.Heal(session)
	}
}

// work is what c does with a hold or a claim. The first to have one is cut off
// until its session has expired, which is when a recipe is most likely to fail.
func (t *trial) work(c zkclient.Client) {
	if session := c.SessionID(); session != 0 && !t.forcedExpiry.Swap(true) {
		t.cut(t.ctx, session, 2*t.timeout) // Expiry comes at most a tick late, and a timeout is at least two.
	}
	sleep(t.ctx, pace)
}

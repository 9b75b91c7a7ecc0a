package recipes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"
)

const deadLettersName = "dead-letters"

// ConsumeOption configures [Queue.Consume]. All consumers of a queue should give the same.
type ConsumeOption func(*retryPolicy)

// WithMaxAttempts sets after how many attempts an item moves to the dead letters. The default is 20.
func WithMaxAttempts(attempts int) ConsumeOption {
	return func(p *retryPolicy) { p.maxAttempts = int64(attempts) }
}

// WithBackoff sets how long an item waits after its first failure. Each later wait
// is twice the one before, up to longest. The defaults are 250 ms and 30 minutes.
func WithBackoff(first, longest time.Duration) ConsumeOption {
	return func(p *retryPolicy) { p.first, p.longest = first, longest }
}

type retryPolicy struct {
	maxAttempts    int64
	first, longest time.Duration
}

func newRetryPolicy(opts []ConsumeOption) (*retryPolicy, error) {
	p := &retryPolicy{maxAttempts: 20, first: 250 * time.Millisecond, longest: 30 * time.Minute}
	for _, opt := range opts {
		opt(p)
	}
	switch {
	case p.maxAttempts < 1:
		return nil, fmt.Errorf("the number of attempts must be at least 1, not %d", p.maxAttempts)
	case p.first <= 0 || p.longest < p.first:
		return nil, fmt.Errorf("the first wait must be positive and at most the longest, not %v and %v", p.first, p.longest)
	}
	return p, nil
}

// delay is the wait after so many attempts.
func (p *retryPolicy) delay(attempts int64) time.Duration {
	if doublings := attempts - 1; p.first <= p.longest>>doublings {
		return p.first << doublings
	}
	return p.longest
}

// remaining is how much longer an item must wait. A server's clock that is ahead cannot make it longer than the whole.
func (p *retryPolicy) remaining(a attempts) time.Duration {
	if a.count == 0 || a.count == p.maxAttempts { // Its last consumer died, and it is due for the dead letters.
		return 0
	}
	delay := p.delay(a.count)
	const skew = 250 * time.Millisecond // by which this machine's clock may be ahead
	return min(delay, time.Until(a.written.Add(delay+skew)))
}

// suspects reports whether an item may be what kills its consumers. A client handles one such at a
// time, so that those which only shared a process with it are not given up on too. One death can be chance.
func (p *retryPolicy) suspects(a attempts) bool {
	return a.cutShort && a.count >= min(2, p.maxAttempts-1) && a.count < p.maxAttempts
}

// DeadLetters returns the queue to which Consume moves the items that it gives up on.
func (q *Queue) DeadLetters() *Queue { return q.deadLetters() }

// Consume handles items, one at a time, until ctx ends. Call it from several
// goroutines for more at once. handle's context ends with ctx or with the claim.
//
// An item for which handle returns nil is acknowledged, even if ctx has ended:
// Consume then waits for that, up to a session timeout. An item that fails waits,
// for longer each time, while others go on. After twenty attempts, over three hours
// or more, it moves to [Queue.DeadLetters] in one write. An attempt counts also if the
// consumer panics or dies in it, but not if it fails after ctx has ended. Of the items whose
// consumers keep dying a client handles one at a time, so only the culprit is given up on.
//
// Consume returns ctx's error, or fails as Take does.
func (q *Queue) Consume(ctx context.Context, handle func(context.Context, *Item) error, opts ...ConsumeOption) error {
	policy, err := newRetryPolicy(opts)
	if err == nil {
		err = q.retry(ctx, q.sweepAttempts)
	}
	if err == nil {
		err = consumer{q, policy, handle}.run(ctx)
	}
	return q.wrap("consume from", err)
}

// consumer is one call to Consume.
type consumer struct {
	queue  *Queue
	policy *retryPolicy
	handle func(context.Context, *Item) error
}

var (
	errHandlerDied  = errors.New("the handler did not return")
	errNotHandled   = errors.New("the claim was lost before the handler began")
	errConsumerDied = errors.New("the last attempt did not end")
)

// run settles each item while it claims the next, which saves a round trip.
func (c consumer) run(ctx context.Context) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var (
		refusal error
		settle  = func() {}
	)
	for {
		var (
			item *Item
			err  error
		)
		together(c.queue.client, settle, func() { item, err = c.next(ctx) })
		if err != nil {
			return cmp.Or(refusal, err)
		}
		failure := c.attempt(ctx, item)
		settle = func() {
			if err := c.settle(ctx, item, failure); err != nil {
				refusal = err
				fail(err)
			}
		}
	}
}

func (c consumer) next(ctx context.Context) (*Item, error) {
	for ctx.Err() == nil {
		item, err := c.queue.consumers.take(ctx, c.queue, c.policy)
		if !errors.Is(err, errItemRefused) {
			return item, err
		}
		c.queue.logSkippedItem(err)
	}
	return nil, ctx.Err()
}

func (q *Queue) logSkippedItem(err error) { q.log(slog.LevelWarn, "skipped an item", errorAttr(err)) }

// attempt returns the handler's error. If that panics, it gives the item back on the way out.
func (c consumer) attempt(ctx context.Context, item *Item) (failure error) {
	switch {
	case int64(item.Attempt) > c.policy.maxAttempts:
		return errConsumerDied
	case ctx.Err() != nil:
		return ctx.Err()
	case item.Context().Err() != nil: // Another consumer may have it by now.
		return errNotHandled
	}
	jobCtx, stop := newJobContext(ctx, item.Context())
	defer stop()
	item.claim.alsoOnRelease = item.setAttemptsOps(item.Attempt)
	failure = errHandlerDied
	defer func() {
		if errors.Is(failure, errHandlerDied) {
			_ = c.settle(item.Context(), item, failure) // The panic is what to report.
		}
	}()
	return c.handle(jobCtx, item)
}

// settle acknowledges an item, releases it or gives up on it. It fails only if other items would fare no better.
func (c consumer) settle(ctx context.Context, item *Item, failure error) error {
	if item.isSuspect {
		defer c.queue.memo().Suspects.End()
	}
	if item.hold.released.Load() { // The handler has seen to it.
		return nil
	}
	item.hold.stopRetrying()
	if errors.Is(failure, errHandlerDied) { // The panic may end the process, so the record shows the attempt as cut short.
		item.claim.alsoOnRelease = nil
	}
	shuttingDown := ctx.Err() != nil && !errors.Is(failure, errHandlerDied)
	grace := c.queue.client.Status().Timeout
	if failure != nil {
		grace = releaseGrace
	}
	ctx, stop := withGrace(ctx, grace)
	defer stop()

	var err error
	attempt := slog.Int("attempt", item.Attempt)
	switch {
	case failure == nil:
		err = item.hold.wrap("acknowledge", item.finish(ctx)) // Ack would add a grace of its own.
	case shuttingDown, errors.Is(failure, errNotHandled):
		item.claim.alsoOnRelease = item.setAttemptsOps(item.Attempt - 1)
		err = item.Release(ctx)
	case int64(item.Attempt) < c.policy.maxAttempts:
		item.hold.log(slog.LevelWarn, "will retry", attempt, slog.Duration("wait", c.policy.delay(int64(item.Attempt))), errorAttr(failure))
		err = item.Release(ctx)
	default:
		item.hold.log(slog.LevelError, "giving up: moving to the dead letters", attempt, errorAttr(failure))
		err = item.hold.wrap("give up on", c.moveToDeadLetters(ctx, item))
	}
	if !errors.Is(err, zk.ErrNoAuth) {
		return nil
	}
	if item.isStuck(ctx) {
		c.queue.logSkippedItem(err)
		return nil
	}
	return err
}

// moveToDeadLetters needs no receipt: its one write also removes the claim, and so can apply only once.
func (c consumer) moveToDeadLetters(ctx context.Context, item *Item) error {
	item.claim.alsoOnRelease = item.setAttemptsOps(item.Attempt) // Should the move fail.
	dead := c.queue.DeadLetters()
	var acl []zk.ACL
	err := c.queue.retry(ctx, func(l link) (err error) {
		if err := c.queue.makeBeside(l, dead.itemsDir()); err != nil {
			return err
		}
		acl, err = dead.acl.current(l, dead.itemsDir())
		if slices.Equal(acl, openACL) { // It must not be more open there than it was here.
			acl, err = item.aclForCopy(l)
		}
		return err
	})
	if err := cmp.Or(err, checkData(item.claim.content)); err != nil {
		_ = item.Release(ctx) // The first error is the one to report.
		return err
	}
	return item.finish(ctx, createOp(dead.itemsDir()+"/"+itemPrefix, item.claim.content, zk.FlagSequence, acl))
}

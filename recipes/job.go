package recipes

import (
	"context"
	"errors"
	"time"

	"github.com/go-zookeeper/zk"
)

// releaseGrace is how long a call whose context has ended still waits for the
// server to confirm a release. It is what closing a client may take, too.
const releaseGrace = time.Second

// withGrace returns a context that ends some time after ctx does, or after now if ctx has.
func withGrace(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	extended, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		select {
		case <-time.After(grace):
			cancel()
		case <-extended.Done():
		}
	})
	return extended, func() {
		stop()
		cancel()
	}
}

// jobContext is a caller's context that also ends with a hold. Like the hold's
// own, it looks at the clock whenever it is asked.
type jobContext struct {
	context.Context
	hold   context.Context
	cancel context.CancelCauseFunc
}

func newJobContext(ctx, hold context.Context) (context.Context, context.CancelFunc) {
	job := &jobContext{hold: hold}
	job.Context, job.cancel = context.WithCancelCause(ctx)
	stop := context.AfterFunc(hold, job.followHold)
	return job, func() {
		stop()
		job.cancel(nil)
	}
}

func (c *jobContext) followHold() {
	if c.hold.Err() != nil {
		c.cancel(context.Cause(c.hold))
	}
}

func (c *jobContext) Done() <-chan struct{} {
	c.followHold()
	return c.Context.Done()
}

func (c *jobContext) Err() error {
	c.followHold()
	return c.Context.Err()
}

// do runs job under the hold that acquire gives.
func do(ctx context.Context, acquire func(context.Context) (*Hold, error), job func(context.Context, *Hold) error) error {
	hold, err := acquire(ctx)
	if err != nil {
		return err
	}
	jobErr, unlockErr := runAndUnlock(ctx, hold, job)
	return joinErrors(jobErr, unlockErr)
}

// runAndUnlock unlocks however job ends, even by a panic.
func runAndUnlock(ctx context.Context, hold *Hold, job func(context.Context, *Hold) error) (jobErr, unlockErr error) {
	defer func() {
		ctx := ctx
		if hold.wasLost() { // The server may be out of reach for long.
			ctx = hold.ctx
		}
		ctx, stop := withGrace(ctx, releaseGrace)
		defer stop()
		unlockErr = hold.Unlock(ctx)
		jobUnlocked, goesOnInBackground := errors.Is(unlockErr, ErrReleased), errors.Is(unlockErr, context.Canceled)
		if jobUnlocked || goesOnInBackground {
			unlockErr = nil
		}
	}()
	jobCtx, stop := newJobContext(ctx, hold.ctx)
	defer stop()
	return job(jobCtx, hold), nil
}

// keepHolding runs job under each hold that acquire gives, until ctx ends or job
// returns with its hold still in force.
func keepHolding(ctx context.Context, acquire func(context.Context) (*Hold, error), job func(context.Context, *Hold) error) error {
	for {
		hold, err := acquire(ctx)
		if err != nil {
			return err
		}
		wasLost := false
		jobErr, unlockErr := runAndUnlock(ctx, hold, func(ctx context.Context, hold *Hold) error {
			err := job(ctx, hold)
			wasLost = hold.wasLost()
			return err
		})
		switch {
		case ctx.Err() != nil && !errors.Is(jobErr, ctx.Err()):
			return joinErrors(jobErr, ctx.Err())
		case ctx.Err() != nil:
			return jobErr
		case !wasLost:
			return joinErrors(jobErr, ignore(unlockErr, ErrLost))
		case errors.Is(unlockErr, zk.ErrNoAuth): // The old node stays, and the next would wait behind it.
			return unlockErr
		}
	}
}

// joinErrors is errors.Join that leaves a single error as it is.
func joinErrors(first, second error) error {
	switch {
	case first == nil:
		return second
	case second == nil:
		return first
	}
	return errors.Join(first, second)
}

package zkclient

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zksim/zksim/internal/client/reconnect"
	"github.com/zksim/zksim/internal/protocol/proto"
)

// Retry calls do, and again after each error for which [LinkFailed] or [ServerBusy] is
// true, so do must be safe to repeat. It pauses if the server goes on turning the call away.
// It gives up when ctx ends, c closes, or two session timeouts have passed since the first failure.
func Retry(ctx context.Context, c Client, do func(Conn) error) error {
	const maxTimeouts = 2
	err := do(c.WithContext(ctx))
	if proto.TroubleOf(err) == proto.Lasting {
		return err
	}
	limit := maxTimeouts * c.Status().Timeout
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer for %v: %w", limit.Round(time.Millisecond), err))
	defer cancel()
	err = retryAfter(ctx, c, err, do)
	if err != nil && errors.Is(err, ctx.Err()) {
		return context.Cause(ctx)
	}
	return err
}

// retryAfter calls do for as long as the error, at first err, is one that passes.
func retryAfter(ctx context.Context, c Client, err error, do func(Conn) error) error {
	var backoff reconnect.Backoff
	for attempts := 1; proto.TroubleOf(err) != proto.Lasting; attempts++ {
		status, waitErr := AwaitSession(ctx, c)
		if waitErr != nil {
			return waitErr
		}
		if trouble := proto.TroubleOf(err); trouble == proto.Busy || trouble == proto.Interrupted && attempts > 1 {
			reconnect.Pause(ctx, status.Changed, backoff.Next(status.Timeout/10, c.UniqueID()))
		}
		err = do(c.WithContext(ctx))
	}
	return err
}

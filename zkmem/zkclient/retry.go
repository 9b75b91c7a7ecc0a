package zkclient

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-zookeeper/zk"
)

// Retry calls do, and again after each failure of the link, so do must be safe
// to repeat. It gives up when ctx ends, c closes, or two session timeouts have
// passed since the first failure.
func Retry(ctx context.Context, c Client, do func(Conn) error) error {
	const patience = 2
	err := do(c.WithContext(ctx))
	if !linkFailed(err) {
		return err
	}
	limit := patience * c.Status().Timeout
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer for %v: %w", limit.Round(time.Millisecond), err))
	defer cancel()
	for linkFailed(err) {
		if _, err = AwaitSession(ctx, c); err == nil {
			err = do(c.WithContext(ctx))
		}
	}
	if err != nil && errors.Is(err, ctx.Err()) {
		return context.Cause(ctx)
	}
	return err
}

func linkFailed(err error) bool {
	return errors.Is(err, zk.ErrConnectionClosed) || errors.Is(err, zk.ErrNoServer) || errors.Is(err, zk.ErrSessionExpired)
}

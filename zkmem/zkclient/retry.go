package zkclient

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-zookeeper/zk"
)

// LinkFailed reports whether a call failed for its connection or session, and
// not for what it asked. Such a call may succeed if it is made again. Unless the
// error is zk.ErrNoServer, it may also have been applied.
func LinkFailed(err error) bool {
	return errors.Is(err, zk.ErrConnectionClosed) || errors.Is(err, zk.ErrNoServer) || errors.Is(err, zk.ErrClosing) ||
		errors.Is(err, zk.ErrSessionExpired) || errors.Is(err, zk.ErrSessionMoved)
}

// Retry calls do, and again after each error for which [LinkFailed] is true, so
// do must be safe to repeat. It gives up when ctx ends, c closes, or two session
// timeouts have passed since the first failure.
func Retry(ctx context.Context, c Client, do func(Conn) error) error {
	const maxTimeouts = 2
	err := do(c.WithContext(ctx))
	if !LinkFailed(err) {
		return err
	}
	limit := maxTimeouts * c.Status().Timeout
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer for %v: %w", limit.Round(time.Millisecond), err))
	defer cancel()
	for LinkFailed(err) {
		if _, err = AwaitSession(ctx, c); err != nil {
			break
		}
		err = do(c.WithContext(ctx))
	}
	if err != nil && errors.Is(err, ctx.Err()) {
		return context.Cause(ctx)
	}
	return err
}

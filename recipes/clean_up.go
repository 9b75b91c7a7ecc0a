package recipes

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/reconnect"
	"github.com/zksim/zksim/internal/protocol/proto"
)

// settledError is what a clean-up has to report although it has left nothing behind.
type settledError struct{ error }

func (e settledError) Unwrap() error { return e.error }

// isRefusal reports whether a clean-up has left its node on the server, which has refused for a reason that may last.
func isRefusal(err error) bool {
	code, answered := proto.CodeOf(err)
	_, settled := errors.AsType[settledError](err)
	return answered && !settled && code != proto.NoNode && proto.TroubleOf(err) == proto.Lasting
}

// cleanUp is retry for the removal of an ephemeral node. If ctx ends or the server
// refuses, it goes on in the background until the node or the session has gone.
func (r *recipe) cleanUp(ctx context.Context, attempt func(link) error) error {
	_, err := r.startCleanUp(ctx, attempt)
	return err
}

func removing(node string) func(link) error {
	return func(l link) error { return l.remove(node) }
}

// startCleanUp is cleanUp. If that goes on in the background, stop ends it and waits for that.
func (r *recipe) startCleanUp(ctx context.Context, attempt func(link) error) (stop func(), err error) {
	err = r.retry(ctx, attempt)
	if err == nil || !errors.Is(err, ctx.Err()) && !isRefusal(err) {
		return nil, err
	}
	background, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func(err error) {
		defer close(done)
		if !isRefusal(err) {
			err = r.retry(background, attempt)
		}
		r.outlastRefusal(background, err, attempt)
	}(err)
	return func() {
		cancel()
		<-done
	}, err
}

// outlastRefusal repeats attempt for as long as the error, at first err, is a refusal.
func (r *recipe) outlastRefusal(ctx context.Context, err error, attempt func(link) error) {
	const spacing = 20 * time.Millisecond // Each is a write that a quorum logs, and a client may have thousands.
	const longestPause = time.Minute
	var backoff reconnect.Backoff
	first := r.client.Status()
	for ; isRefusal(err); err = r.retry(ctx, attempt) {
		r.log(slog.LevelDebug, "retrying", errorAttr(err))
		r.sleep(ctx, backoff.Next(longestPause, r.client.UniqueID()))
		r.sleep(ctx, r.memo().CleanUps.Book(spacing))
		if session := r.client.SessionID(); first.SessionID != 0 && session != first.SessionID {
			return
		}
	}
}

// sleep ends early only with ctx or the client.
func (r *recipe) sleep(ctx context.Context, d time.Duration) {
	until := time.Now().Add(d)
	for status := r.client.Status(); !status.Closed && ctx.Err() == nil && time.Now().Before(until); status = r.client.Status() {
		reconnect.Pause(ctx, status.Changed, time.Until(until))
	}
}

// unlessGone turns the refusal to delete some nodes into zk.ErrNoNode if none of them
// is there. A server checks the parent's ACL before it looks for the node.
func (l link) unlessGone(err error, nodes ...string) error {
	if !errors.Is(err, zk.ErrNoAuth) || !isRefusal(err) {
		return err
	}
	for _, node := range nodes {
		if found, lookErr := isThere(l, node); found || lookErr != nil {
			return err
		}
	}
	return zk.ErrNoNode
}

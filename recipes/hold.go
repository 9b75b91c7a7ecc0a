package recipes

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem/zkclient"
)

// Hold is a lock, a share of one or a leadership, for as long as it lasts.
type Hold struct {
	*recipe
	lease
	fence       int64
	nodes       []string         // all exist as long as the hold; the first has a unique name, and the holder's data
	deleteNodes func(link) error // removes the hold's nodes; zk.ErrNoNode if they were gone
	released    atomic.Bool

	// For whoever has set released, after the server has refused an earlier release.
	stopCleanUp func()
	wasRefused  bool
}

// lease is a session's lease, as zkclient.Client gives it.
type lease struct {
	ctx context.Context
	end context.CancelCauseFunc
}

// openLease returns a lease that is in force, or zk.ErrSessionExpired if
// session is not the client's.
func openLease(r *recipe, l link, session int64) (lease, error) {
	for {
		ctx, end := r.client.Lease(session)
		if ctx.Err() == nil {
			return lease{ctx, end}, nil
		}
		if cause := context.Cause(ctx); zkclient.LinkFailed(cause) {
			return lease{}, cause
		}
		if err := l.Sync(r.path); err != nil {
			return lease{}, err
		}
	}
}

func (s lease) inForce() bool { return s.ctx != nil && s.ctx.Err() == nil }

func (s lease) cancel() {
	if s.end != nil {
		s.end(ErrReleased)
	}
}

// Context ends when the hold is released or can no longer be trusted: before
// the ensemble can have expired the session, and so before anyone else can hold.
// It outlasts an outage if the client is back within 40% of the session timeout.
// Once ended it stays ended, and Unlock must still be called.
//
// context.Cause gives [ErrReleased], [ErrNodeDeleted], zkclient.ErrLeaseLapsed,
// zk.ErrSessionExpired, zk.ErrClosing, [ErrForeignNode], or the error with which
// the server refused to show the node.
//
// No context can stop a process that is paused between looking at it and
// acting. Against that, use [Hold.Multi] or [Hold.Fence].
func (h *Hold) Context() context.Context { return h.ctx }

// Fence is the czxid of the hold's node, which grows from each exclusive holder
// to the next. Pass it to whatever the lock protects, and have that refuse a
// number below the highest it has seen.
func (h *Hold) Fence() int64 { return h.fence }

// Unlock ends the hold and then removes its node. It returns [ErrLost] if the
// hold had ended already, and [ErrReleased] on a second call. If ctx ends first,
// the node is removed in the background.
//
// If the server refuses, as with zk.ErrNoAuth, Unlock returns that. It goes on trying in
// the background until the node or the session has gone, and may also be called again.
func (h *Hold) Unlock(ctx context.Context) error {
	return h.wrap("unlock", h.release(ctx, h.deleteNodes))
}

func (h *Hold) release(ctx context.Context, deleteNodes func(link) error) error {
	if h.released.Swap(true) {
		return ErrReleased
	}
	return h.releaseError(h.endAndDelete(ctx, deleteNodes))
}

// endAndDelete ends the hold, and runs deleteNodes until the server has answered it.
func (h *Hold) endAndDelete(ctx context.Context, deleteNodes func(link) error) error {
	ctx, stop := h.endForCleanUp(ctx)
	defer stop()
	h.stopRetrying()
	unsure := h.wasRefused // A retry may have got through.
	stopCleanUp, err := h.startCleanUp(ctx, func(l link) error {
		err := l.unlessGone(deleteNodes(l), h.nodes...)
		if unsure {
			return ignore(err, zk.ErrNoNode)
		}
		unsure = l.inDoubt(err)
		return err
	})
	if isRefusal(err) {
		h.stopCleanUp, h.wasRefused = stopCleanUp, true
		h.released.Store(false)
	}
	return err
}

// stopRetrying takes a release that was refused back from the background.
func (h *Hold) stopRetrying() {
	if h.stopCleanUp != nil {
		h.stopCleanUp()
	}
}

// releaseError is what to report for a release whose calls ended with err.
func (h *Hold) releaseError(err error) error {
	switch {
	case h.wasLost() && isRefusal(err):
		return errors.Join(h.endError(), err)
	case h.wasLost():
		return h.endError()
	case errors.Is(err, zk.ErrNoNode):
		return lost(ErrNodeDeleted)
	}
	return err
}

// endForCleanUp ends the hold, and returns the context in which to clean up. If ctx
// came from the hold and ended with it, that lasts as long as ctx would have.
func (h *Hold) endForCleanUp(ctx context.Context) (context.Context, context.CancelFunc) {
	wasLive := ctx.Err() == nil
	h.end(ErrReleased)
	if !wasLive || !errors.Is(context.Cause(ctx), ErrReleased) {
		return ctx, func() {}
	}
	leased, release := h.client.Lease(h.client.SessionID())
	stop := context.CancelFunc(func() {})
	if deadline, ok := ctx.Deadline(); ok {
		leased, stop = context.WithDeadline(leased, deadline)
	}
	return leased, func() {
		stop()
		release(nil)
	}
}

func (h *Hold) wasLost() bool {
	return h.ctx.Err() != nil && !errors.Is(context.Cause(h.ctx), ErrReleased)
}

// mayExist is false once the hold's nodes are known to be gone, or out of reach.
// A lapse says only that the client cannot tell.
func (h *Hold) mayExist() bool {
	return !h.wasLost() || errors.Is(context.Cause(h.ctx), zkclient.ErrLeaseLapsed)
}

func lost(cause error) error { return fmt.Errorf("%w: %w", ErrLost, cause) }

// monitor ends the hold if its node is deleted, and returns when it has ended.
// The node was last read through l.
func (h *Hold) monitor(l link, node watch) {
	l.ctx = h.ctx
	for {
		_ = l.await(&node) // A reconnect, like an event, means reading again.
		if h.ctx.Err() != nil {
			return
		}
		if node.deleted() {
			h.end(ErrNodeDeleted)
			return
		}
		path := node.path
		err := h.retry(h.ctx, func(next link) (err error) {
			l = next
			node, err = l.watchNode(path)
			return err
		})
		if err != nil {
			h.end(err)
		} else if !node.gone && node.stat.Czxid != h.fence {
			h.end(ErrNodeDeleted)
		}
	}
}

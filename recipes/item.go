package recipes

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"

	"github.com/go-zookeeper/zk"
)

// Item is a task that a consumer has claimed. Nobody else gets it until Release,
// or the end of the consumer's session.
type Item struct {
	Data    []byte
	Attempt int // counted from 1 by Consume; zero from Take

	queue  *Queue
	number int64
	before attempts // as they were read before the claim
	claim  claim
	hold   *Hold
	inbox  *inbox

	isSuspect bool // it has the client's turn for those
	triedAck  atomic.Bool
}

func (i *Item) take(l link) (err error) {
	if i.hold, err = i.claim.try(l); err != nil {
		return err
	}
	i.Data = i.claim.content
	if i.Attempt > 0 {
		i.Data = bytes.Clone(i.Data) // A dead letter is the item as it was put, whatever the handler does.
	}
	i.hold.logLife(slog.LevelDebug)
	go func() {
		i.hold.monitor(l, i.claim.holder)
		if errors.Is(context.Cause(i.hold.ctx), ErrNodeDeleted) {
			i.inbox.post(itemName(i.number))
		}
	}()
	return nil
}

// hasOwnACL reports whether the item is protected otherwise than its queue.
func (i *Item) hasOwnACL(l link) bool {
	own, _, _ := l.GetACL(i.claim.path) // One that is hidden is nil, and so differs from any that is not.
	usual, _, _ := l.GetACL(i.queue.itemsDir())
	return !slices.Equal(own, usual)
}

// isStuck reports whether the item's own ACL has kept its claim from being removed.
func (i *Item) isStuck(ctx context.Context) (stuck bool) {
	_ = i.queue.retry(ctx, func(l link) error { // If that cannot be told, the refusal is reported.
		claimed, err := isThere(l, i.hold.nodes[0])
		stuck = claimed && i.hasOwnACL(l)
		return err
	})
	return stuck
}

// aclForCopy is an ACL that shows the item's data to no more clients than the queue or the item does.
func (i *Item) aclForCopy(l link) ([]zk.ACL, error) {
	if usual := i.claim.acl.fixed; !slices.Equal(usual, openACL) {
		return usual, nil
	}
	own, _, err := l.GetACL(i.claim.path)
	if slices.ContainsFunc(own, isMasked) {
		return zk.AuthACL(zk.PermAll), nil // The consumer's credentials have let it read the item.
	}
	return own, err
}

// thenOffer makes the item's queue, which does not watch its own claims, look at it again.
func (i *Item) thenOffer(deleteNodes func(link) error) func(link) error {
	return func(l link) error {
		defer i.inbox.post(itemName(i.number))
		return deleteNodes(l)
	}
}

// Context ends with the claim, as [Hold.Context] does: before anybody else can
// be given the item. Ack or Release must still be called.
func (i *Item) Context() context.Context { return i.hold.ctx }

// Release gives the item back, to its old place in the queue. Its errors are
// those of [Hold.Unlock]. It returns [ErrReleased] if an Ack that was refused has since got through.
func (i *Item) Release(ctx context.Context) error {
	return i.hold.wrap("release", i.hold.release(ctx, i.thenOffer(i.giveBack)))
}

func (i *Item) giveBack(l link) error {
	err := i.claim.deleteNodes(l)
	if !errors.Is(err, zk.ErrNoNode) || !i.triedAck.Load() {
		return err
	}
	if left, err := isThere(l, i.claim.path); left || err != nil {
		return cmp.Or(err, zk.ErrNoNode)
	}
	return ErrReleased
}

// Ack removes the item for good, if the claim's nodes still exist: it tries even
// after [Item.Context] has lapsed. If they do not it returns [ErrLost], and the
// item goes, or has gone, to the next consumer. It returns [ErrOutcomeUnknown]
// if the reply is lost with the session, or if ctx ends first; in that case it
// goes on in the background.
//
// After zk.ErrNoAuth the item goes back. After any other refusal, or if it cannot go back,
// the claim stays, and Ack goes on trying in the background as [Hold.Unlock] does.
//
// So that a shutdown does not undo finished work, it waits a second longer for the
// server if ctx is cancelled, or had ended before the call.
func (i *Item) Ack(ctx context.Context) error {
	extended, stop := withGrace(ctx, releaseGrace)
	defer stop()
	if deadline, ok := ctx.Deadline(); ok && ctx.Err() == nil {
		extended, stop = context.WithDeadline(extended, deadline)
		defer stop()
	}
	return i.hold.wrap("acknowledge", i.finish(extended))
}

// finish removes the item, in one multi with the given operations.
func (i *Item) finish(ctx context.Context, also ...any) error {
	h := i.hold
	if h.released.Swap(true) {
		return ErrReleased
	}
	i.triedAck.Store(true)
	discard := i.thenOffer(i.claim.discard)
	var (
		unsure  = h.wasRefused
		verdict error // why the item is not to be removed, once that is known
	)
	err := h.endAndDelete(ctx, func(l link) error {
		if verdict == nil && h.mayExist() {
			err := i.remove(l, &unsure, also)
			if !errors.Is(err, ErrLost) && !errors.Is(err, errReplyAndSessionLost) && !errors.Is(err, zk.ErrNoAuth) {
				return err
			}
			verdict = settledError{err}
		}
		err := discard(l)
		if isRefusal(err) && errors.Is(verdict, zk.ErrNoAuth) { // Once the ACL is mended, the item can go after all.
			verdict = nil
		}
		return cmp.Or(err, verdict)
	})
	interrupted := ctx.Err() != nil && errors.Is(err, ctx.Err()) || errors.Is(err, zk.ErrClosing)
	switch {
	case !h.mayExist():
	case err == nil:
		return nil
	case interrupted || errors.Is(err, errReplyAndSessionLost):
		return outcomeUnknown(err)
	}
	return h.releaseError(err)
}

// remove deletes the item with its claim. unsure says that an earlier attempt may have.
func (i *Item) remove(l link, unsure *bool, also []any) error {
	c := &i.claim
	ops := append([]any{deleteOp(c.token()), deleteOp(c.holder.path), deleteOp(c.path)}, also...)
	var riders []any
	if i.Attempt > 0 {
		riders = append(riders, deleteOp(i.queue.attemptsPath(i.number)))
	}
	err := multiWithOptional(l, ops, riders)
	if err == nil && i.Attempt == 0 && c.claimedBefore {
		_ = i.queue.dropAttempts(l, i.number) // Or the next Consume does.
	}
	if errors.Is(err, zk.ErrNotEmpty) { // The next claim has begun, after ours was broken by hand.
		return lost(err)
	}
	if !errors.Is(err, zk.ErrNoNode) {
		*unsure = *unsure || l.inDoubt(err)
		return err
	}
	switch left, _, err := l.Exists(c.path); {
	case err != nil:
		return err
	case left || !*unsure:
		return lost(ErrNodeDeleted)
	case c.client.SessionID() != c.holder.stat.EphemeralOwner:
		return errReplyAndSessionLost // The next consumer may have removed it.
	}
	return nil
}

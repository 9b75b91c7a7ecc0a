package recipes

import (
	"cmp"
	"context"
	"errors"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem/zkclient"
)

// Item is a task that a consumer has claimed. Nobody else gets it until Release,
// or the end of the consumer's session.
type Item struct {
	Data []byte

	name  string
	claim claim
	hold  *Hold
	inbox *inbox
}

func (q *Queue) newItem(name string, acl []zk.ACL) *Item {
	node := &recipe{client: q.client, path: q.backlog.dir + "/" + name, acl: aclSource{fixed: acl}}
	return &Item{name: name, claim: claim{recipe: node, listedAt: q.backlog.listedAt}, inbox: q.backlog.inbox}
}

func (i *Item) take(l link) (err error) {
	if i.hold, err = i.claim.try(l); err != nil {
		return err
	}
	i.Data = i.claim.content
	go func() {
		i.hold.monitor(l, i.claim.holder)
		if errors.Is(context.Cause(i.hold.ctx), ErrNodeDeleted) {
			i.inbox.post(i.name)
		}
	}()
	return nil
}

// thenOffer makes the item's queue, which does not watch its own claims, look at it again.
func (i *Item) thenOffer(deleteNodes func(link) error) func(link) error {
	return func(l link) error {
		defer i.inbox.post(i.name)
		return deleteNodes(l)
	}
}

// Context ends with the claim, as [Hold.Context] does: before anybody else can
// be given the item. Ack or Release must still be called.
func (i *Item) Context() context.Context { return i.hold.ctx }

// Release gives the item back, to its old place in the queue. Its errors are
// those of [Hold.Unlock].
func (i *Item) Release(ctx context.Context) error {
	return i.hold.wrap("release", i.hold.release(ctx, i.thenOffer(i.claim.deleteNodes)))
}

// Ack removes the item for good, if the claim's nodes still exist: it tries even
// after [Item.Context] has lapsed. If they do not it returns [ErrLost], and the
// item goes, or has gone, to the next consumer. It returns [ErrOutcomeUnknown]
// if the reply is lost with the session, or if ctx ends first; in that case it
// goes on in the background.
func (i *Item) Ack(ctx context.Context) error { return i.hold.wrap("acknowledge", i.ack(ctx)) }

func (i *Item) ack(ctx context.Context) error {
	h := i.hold
	if h.released.Swap(true) {
		return ErrReleased
	}
	giveBack := i.thenOffer(i.claim.discard)
	var (
		unsure  bool
		refusal error // why the item was not removed, once that is known
	)
	err := h.endAndDelete(ctx, func(l link) error {
		if refusal == nil && h.mayExist() {
			err := i.remove(l, &unsure)
			if err == nil || zkclient.LinkFailed(err) || errors.Is(err, l.ctx.Err()) {
				return err
			}
			refusal = err
		}
		return cmp.Or(giveBack(l), refusal)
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
func (i *Item) remove(l link, unsure *bool) error {
	c := &i.claim
	_, err := l.Multi(deleteOp(c.token()), deleteOp(c.holder.path), deleteOp(c.path))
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

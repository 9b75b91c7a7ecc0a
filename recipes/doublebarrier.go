package recipes

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem/zkclient"
)

// DoubleBarrier lets a given number of processes start a piece of work together
// and end it together. Nobody enters until that many are there at once, and
// nobody has left until each of them has called Leave or lost its session. One
// that has died counts as there until its session expires.
//
// It can be used again: those who come later make up the next round. The size
// is not stored: all who use a path must give the same one.
type DoubleBarrier struct {
	recipe // Its node holds the gate.
	size   int
}

// NewDoubleBarrier returns the double barrier at path, which is made when it is
// first needed and then stays.
func NewDoubleBarrier(c zkclient.Client, path string, size int, opts ...Option) *DoubleBarrier {
	return &DoubleBarrier{newRecipe(c, path, opts).requirePositive("size", size), size}
}

// checkSize refuses a round that one multi could not let in.
func (b *DoubleBarrier) checkSize() error {
	const opSize = 80 // of an operation on a member's node, without the path
	if most := MaxDataSize / (len(b.client.Status().Chroot) + len(b.path) + opSize); b.size > most {
		return fmt.Errorf("%w: a size of %d, where the limit on this path is %d", ErrTooLarge, b.size, most)
	}
	return nil
}

// gate is the lowest number that has not been let in. The barrier's node may be
// a container, and once that is reaped its numbers start again.
type gate struct {
	czxid  int64
	number int64
}

func readGate(data []byte, stat *zk.Stat) (gate, error) {
	number, err := parseCount(data)
	return gate{stat.Czxid, number}, err
}

// Round is one process's part in one passage through a [DoubleBarrier].
type Round struct {
	hold *Hold
	gate gate
	left atomic.Bool
}

// Enter blocks until the caller is one of a full round. If its session expires
// it joins again, unless a round began meanwhile: that may have counted the
// caller and cannot wait for it, so Enter returns [ErrLost].
func (b *DoubleBarrier) Enter(ctx context.Context) (*Round, error) {
	if err := b.checkSize(); err != nil {
		return nil, b.wrap("enter", err)
	}
	e := entrant{DoubleBarrier: b}
	err := b.read(ctx, e.begin)
	if err != nil {
		return nil, b.wrap("enter", err)
	}
	t := ticket{recipe: &b.recipe, marker: entrantMarker, data: b.contenderData(), mayRejoin: e.mayRejoin}
	hold, err := t.acquire(ctx, e.awaitRound)
	if err != nil {
		return nil, b.wrap("enter", err)
	}
	return &Round{hold: hold, gate: e.passed}, nil
}

// entrant is one call to Enter.
type entrant struct {
	*DoubleBarrier
	gate    gate  // as last seen before the entrant's turn
	session int64 // in which that was
	passed  gate  // the gate once it has let the entrant in
}

func (e *entrant) begin(l link) error {
	data, stat, err := l.Get(e.path)
	for errors.Is(err, zk.ErrNoNode) {
		if err := e.makePath(l, e.path, zk.FlagPersistent); err != nil {
			return err
		}
		data, stat, err = l.Get(e.path)
	}
	if err != nil {
		return err
	}
	e.session = l.session
	e.gate, err = readGate(data, stat)
	return err
}

// mayRejoin is asked once the earlier node is gone, when no round can count it any more.
func (e *entrant) mayRejoin(t *ticket, l link) error {
	if t.own.path == "" && e.client.SessionID() == e.session {
		return nil // There was no such node.
	}
	before := e.gate
	if err := l.catchUp(); err != nil {
		return err
	}
	if err := e.begin(l); err != nil || e.gate == before {
		return err
	}
	return fmt.Errorf("%w: a round may have begun while its node was lost", ErrLost)
}

// awaitRound waits for the gate to pass t, and moves it if enough are waiting.
// One listing will do: whoever comes later does the same.
func (e *entrant) awaitRound(t *ticket, l link, names []string) error {
	for {
		node, err := l.watchNode(e.path)
		if err != nil || node.gone {
			return cmp.Or(err, errAgain)
		}
		gate, err := readGate(node.data, node.stat)
		if err != nil {
			return err
		}
		if t.sequence < gate.number {
			e.passed = gate
			return nil
		}
		e.gate, e.session = gate, t.own.stat.EphemeralOwner
		waiting := slices.DeleteFunc(sortedContenders(names), func(p position) bool { return p.sequence < gate.number })
		if len(waiting) >= e.size {
			err = e.admit(l, waiting[:e.size], node.stat.Version)
		} else {
			err = t.await(l, &node, nil)
		}
		if err != nil {
			return err
		}
	}
}

// admit moves the gate past a round, if all its members are still there.
func (b *DoubleBarrier) admit(l link, round []position, version int32) error {
	gate := strconv.AppendInt(nil, round[len(round)-1].sequence+1, 10)
	ops := []any{&zk.SetDataRequest{Path: b.path, Data: gate, Version: version}}
	for _, member := range round {
		ops = append(ops, existsOp(b.child(member.name)))
	}
	_, err := l.Multi(ops...)
	if errors.Is(err, zk.ErrNoNode) {
		return errAgain
	}
	return ignore(err, zk.ErrBadVersion)
}

// Context ends on Leave, or before the others can stop waiting for this
// process, as [Hold.Context] does.
func (r *Round) Context() context.Context { return r.hold.ctx }

// Leave blocks until all who had been let in when Enter returned have left.
// It returns [ErrLost], after waiting, if the others may not have waited for the caller.
// If ctx ends first, a second call goes on waiting.
func (r *Round) Leave(ctx context.Context) error {
	h := r.hold
	ctx, stop := h.endForCleanUp(ctx)
	defer stop()
	err := h.release(ctx, h.deleteNodes)
	if errors.Is(err, ErrReleased) && !r.left.Load() {
		err = ignore(h.endError(), ErrReleased)
	}
	if err != nil && !errors.Is(err, ErrLost) {
		return h.wrap("leave", err)
	}
	waitErr := h.retry(ctx, r.awaitOthers)
	r.left.Store(waitErr == nil)
	return h.wrap("leave", cmp.Or(waitErr, err))
}

func (r *Round) awaitOthers(l link) error {
	names, stat, err := l.Children(r.hold.path)
	if err != nil || stat.Czxid != r.gate.czxid { // The node could go only once it was empty.
		return ignore(err, zk.ErrNoNode)
	}
	view := position{sequence: r.gate.number}.viewOf(names)
	if view.ahead == 0 {
		return nil
	}
	return l.awaitChange(r.hold.child(view.near.name))
}

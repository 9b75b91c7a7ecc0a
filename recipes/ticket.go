package recipes

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"
)

// ticket is one contender's ephemeral sequential node, from the first attempt
// to make it until it is removed.
type ticket struct {
	*recipe
	marker string
	data   []byte
	// mayRejoin, if set, can refuse another node after one that was or may have been made.
	mayRejoin func(*ticket, link) error

	stem       string   // the node's name without its number, unique to this ticket
	unsure     bool     // a create may have been applied without a reply
	guessedACL []zk.ACL // nil once it is known to be right
	bare       bool     // t has made parents, but no node under them yet
	place               // has no name until the node is known
	own        watch
	lease      lease
}

// turn blocks until t may hold. names is the line as t has just listed it.
type turn func(t *ticket, l link, names []string) error

// acquire returns a hold, or leaves nothing behind.
func (t *ticket) acquire(ctx context.Context, awaitTurn turn) (*Hold, error) {
	hold, err := t.queue(ctx, awaitTurn)
	if err != nil {
		t.withdraw(ctx)
	}
	return hold, err
}

// queue waits until it is t's turn, and starts again if the node is lost meanwhile.
func (t *ticket) queue(ctx context.Context, awaitTurn turn) (*Hold, error) {
	var hold *Hold
	err := t.retry(ctx, func(l link) error {
		names, err := t.stand(l)
		if err != nil {
			return err
		}
		if err := awaitTurn(t, l, names); err != nil {
			return err
		}
		if t.own.fired() && t.own.gone || !t.lease.inForce() {
			return errAgain
		}
		hold = &Hold{recipe: t.recipe, lease: t.lease, fence: t.own.stat.Czxid, nodes: []string{t.own.path}}
		hold.vacate = func(l link) error { return l.Delete(hold.nodes[0], -1) }
		go hold.guard(l, t.own)
		return nil
	})
	return hold, err
}

// withdraw cleans up after queue has failed, whose error is the one to report.
func (t *ticket) withdraw(ctx context.Context) {
	t.lease.drop()
	if t.unsure || t.name != "" || t.bare {
		_ = t.finish(ctx, t.discard)
	}
}

// stand sees to it that t has a watched node and a lease, and lists the line.
func (t *ticket) stand(l link) (names []string, err error) {
	if err := t.join(l); err != nil {
		return nil, err
	}
	var listErr error
	aclErr := t.protect(l, t.guessedACL, func() {
		t.client.Overlap(
			func() { t.own, err = l.watchNode(t.child(t.name)) },
			func() { names, listErr = t.listPeers(l) })
	}, t.name)
	if err := cmp.Or(aclErr, err, listErr); err != nil {
		return nil, err
	}
	t.guessedACL = nil
	// A node of an earlier session is about to go, whoever made it.
	if t.own.gone || t.own.stat.EphemeralOwner != t.client.SessionID() || !slices.Contains(names, t.name) {
		t.lease.drop()
		return nil, cmp.Or(t.discard(l), errAgain)
	}
	if !t.lease.inForce() {
		t.lease, err = t.openLease(l, t.own.stat.EphemeralOwner)
	}
	return names, err
}

// listPeers refuses rivals, unless t is the member of a group and so has none.
func (t *ticket) listPeers(l link) ([]string, error) {
	if strings.HasPrefix(t.marker, memberMarker) {
		return l.list(t.path)
	}
	return t.line(l)
}

// await blocks until one of two watches has fired. It fails if t must stand again.
func (t *ticket) await(l link, first, second *watch) error {
	if err := l.await(&t.own, first, second); err != nil || t.own.fired() {
		return cmp.Or(err, errAgain)
	}
	return nil
}

// join makes t's node exactly once, however many replies are lost.
func (t *ticket) join(l link) error {
	if err := t.resolve(l); err != nil {
		return err
	}
	for t.name == "" {
		if t.stem != "" && t.mayRejoin != nil {
			if err := t.mayRejoin(t, l); err != nil {
				return err
			}
		}
		t.stem = idPrefix + t.client.UniqueID() + t.marker
		var (
			created string
			err     error
		)
		t.guessedACL = t.createAtOnce(l, func(acl []zk.ACL) {
			created, err = l.Create(t.child(t.stem), t.data, zk.FlagEphemeralSequential, acl)
		})
		t.unsure = l.inDoubt(err)
		if err == nil {
			t.name, t.bare = created[len(t.path)+1:], false
		} else if errors.Is(err, zk.ErrNoNode) {
			t.bare = true
			err = t.makePath(l, t.path, zk.FlagContainer)
		}
		if err != nil {
			return err
		}
	}
	if stem, _, ok := splitSequence(t.name); !ok || stem != t.stem {
		return ErrSequenceOverflow
	}
	t.place, _ = parsePlace(t.name)
	return nil
}

// resolve finds out what became of a create that had no reply.
func (t *ticket) resolve(l link) error {
	if !t.unsure {
		return nil
	}
	if err := l.catchUp(); err != nil {
		return err
	}
	names, err := l.list(t.path)
	if i := slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, t.stem) }); i >= 0 {
		t.name = names[i]
	}
	t.unsure = err != nil
	return err
}

// discard removes t's node, if it has one.
func (t *ticket) discard(l link) error {
	switch err := t.resolve(l); {
	case err != nil:
		return err
	case t.name == "" && t.bare:
		return t.abandonPath(l)
	case t.name == "":
		return nil
	}
	err := l.remove(t.child(t.name))
	if err == nil {
		t.name = ""
	}
	return err
}

package recipes

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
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

	stem         string // the node's name without its number, unique to this ticket
	unsure       bool   // a create may have been applied without a reply
	guessedACL   aclGuess
	emptyParents bool         // t has made parents, but no node under them yet
	position                  // has no name until the node is known
	early        *lineReading // from createAndReadAhead, until joinAndList takes it
	own          watch
	lease        lease
}

// waitFunc blocks until t may hold. names is the line as t has just listed it.
type waitFunc func(t *ticket, l link, names []string) error

// acquire returns a hold, or leaves nothing behind.
func (t *ticket) acquire(ctx context.Context, awaitTurn waitFunc) (*Hold, error) {
	hold, err := t.awaitHold(ctx, awaitTurn)
	if err != nil {
		t.withdraw(ctx)
	}
	return hold, err
}

// awaitHold waits until it is t's turn, and starts again if the node is lost meanwhile.
func (t *ticket) awaitHold(ctx context.Context, awaitTurn waitFunc) (*Hold, error) {
	var hold *Hold
	err := t.retry(ctx, func(l link) error {
		names, err := t.joinAndList(l)
		if err != nil {
			return err
		}
		if err := awaitTurn(t, l, names); err != nil {
			return err
		}
		if t.own.deleted() || !t.lease.inForce() {
			return errAgain
		}
		hold = &Hold{recipe: t.recipe, lease: t.lease, fence: t.own.stat.Czxid, nodes: []string{t.own.path}}
		hold.deleteNodes = func(l link) error { return l.Delete(hold.nodes[0], -1) }
		hold.logLife(slog.LevelInfo)
		go hold.monitor(l, t.own)
		return nil
	})
	return hold, err
}

// withdraw cleans up after awaitHold has failed, whose error is the one to report.
func (t *ticket) withdraw(ctx context.Context) {
	t.lease.cancel()
	if t.unsure || t.name != "" || t.emptyParents {
		_ = t.cleanUp(ctx, t.discard)
	}
}

// joinAndList sees to it that t has a watched node and a lease, and lists the line.
func (t *ticket) joinAndList(l link) ([]string, error) {
	isNew := t.name == ""
	err := t.join(l)
	seen := t.early
	t.early = nil // It is good only on this connection.
	if err != nil {
		return nil, err
	}
	if isNew {
		t.noteSequence()
	}
	err = t.guessedACL.correct(t.recipe, l, func() {
		if seen == nil {
			seen = t.readLine(l, t.name)
		}
	}, t.name)
	if seen != nil {
		t.own, err = seen.own, cmp.Or(err, seen.err())
	}
	if errors.Is(err, errWrongACL) {
		return nil, cmp.Or(t.discard(l), errAgain)
	}
	if err != nil {
		return nil, err
	}
	t.guessedACL = nil
	// A node of an earlier session is about to go, whoever made it.
	if t.own.gone || t.own.stat.EphemeralOwner != t.client.SessionID() || !slices.Contains(seen.names, t.name) {
		t.lease.cancel()
		return nil, cmp.Or(t.discard(l), errAgain)
	}
	if !t.lease.inForce() {
		t.lease, err = openLease(t.recipe, l, t.own.stat.EphemeralOwner)
	}
	return seen.names, err
}

// lineReading is a contender's own node, which is watched, and the line that it is in.
type lineReading struct {
	own             watch
	names           []string
	ownErr, listErr error
}

func (r *lineReading) err() error { return cmp.Or(r.ownErr, r.listErr) }

// readLine takes one round trip. name is that of t's node.
func (t *ticket) readLine(l link, name string) *lineReading {
	r := new(lineReading)
	together(t.client,
		func() { r.own, r.ownErr = l.watchNode(t.child(name)) },
		func() { r.names, r.listErr = t.listPeers(l, name) })
	return r
}

// listPeers refuses foreign contenders. The member of a group has no need to know of others.
func (t *ticket) listPeers(l link, own string) ([]string, error) {
	if strings.HasPrefix(t.marker, memberMarker) {
		return []string{own}, nil
	}
	return t.listLine(l)
}

// await blocks until one of two watches has fired. It fails if t must start again.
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
		err := t.createAndReadAhead(l)
		if errors.Is(err, zk.ErrNoNode) {
			t.emptyParents = true
			err = t.makePath(l, t.path, zk.FlagContainer)
		}
		if err != nil {
			return err
		}
	}
	if stem, _, ok := splitSequence(t.name); !ok || stem != t.stem {
		return ErrSequenceOverflow
	}
	t.position, _ = parsePosition(t.name)
	return nil
}

// create makes one attempt at t's node.
func (t *ticket) create(l link) error {
	var err error
	t.guessedACL, err = createWithGuess(t.recipe, l, func(acl []zk.ACL) error {
		created, err := l.Create(t.child(t.stem), t.data, zk.FlagEphemeralSequential, acl)
		if err == nil {
			t.name, t.emptyParents = created[len(t.path)+1:], false
		}
		t.unsure = l.inDoubt(err)
		return err
	})
	return err
}

// resolve finds out what became of a create that had no reply.
func (t *ticket) resolve(l link) error {
	if !t.unsure {
		return nil
	}
	if err := l.catchUpAt(t.child(t.stem)); err != nil {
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
	case t.name == "" && t.emptyParents:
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

package recipes

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/go-zookeeper/zk"
)

var openACL = zk.WorldACL(zk.PermAll)

// inheritance is the ACL for new nodes under dir, as it was read on one connection.
type inheritance struct {
	dir        string
	connection <-chan struct{}
	acl        []zk.ACL
}

// aclCache spares a recipe a read for each node that it makes.
type aclCache struct{ latest atomic.Pointer[inheritance] }

// knownACL is the ACL that was given, or last read for dir, or nil.
func (r *recipe) knownACL(l link, dir string) []zk.ACL {
	if r.acl != nil {
		return r.acl
	}
	if known := r.inherited.latest.Load(); known != nil && known.dir == dir && known.connection == l.changed {
		return known.acl
	}
	return nil
}

func (r *recipe) rememberACL(l link, dir string, acl []zk.ACL) {
	if r.acl == nil {
		r.inherited.latest.Store(&inheritance{dir, l.changed, acl})
	}
}

// currentACL is the ACL for a new node under dir, or zk.ErrNoNode if that is missing.
// A client with no credentials reads it once: should dir be protected later, it can make nothing there.
func (r *recipe) currentACL(l link, dir string) ([]zk.ACL, error) {
	if acl := r.knownACL(l, dir); acl != nil && (r.acl != nil || l.anonymous) {
		return acl, nil
	}
	acl, err := l.inherit(dir)
	if err != nil {
		acl = nil
	}
	r.rememberACL(l, dir, acl)
	return acl, err
}

// recentACL is currentACL for a node that holds nothing of the user's, where an earlier read will do.
func (r *recipe) recentACL(l link, dir string) ([]zk.ACL, error) {
	if acl := r.knownACL(l, dir); acl != nil {
		return acl, nil
	}
	return r.currentACL(l, dir)
}

// inherit keeps a new node from being more open than its parent. ZooKeeper
// checks only a node's own ACL, so a protected parent does not protect it.
func (l link) inherit(parent string) ([]zk.ACL, error) {
	acl, _, err := l.GetACL(parent)
	switch {
	case errors.Is(err, zk.ErrNoAuth) && l.anonymous: // Where it may create, so may the world.
		return openACL, nil
	case errors.Is(err, zk.ErrNoAuth):
		return nil, errHiddenACL(parent)
	case err != nil:
		return nil, err
	case slices.ContainsFunc(acl, letsWorldCreate):
		return openACL, nil
	case slices.ContainsFunc(acl, isMasked):
		return nil, errHiddenACL(parent)
	}
	return acl, checkACL(acl)
}

func letsWorldCreate(entry zk.ACL) bool {
	return entry.Scheme == "world" && entry.Perms&zk.PermCreate != 0
}

// isMasked is true of a digest as a server shows it to those without zk.PermAdmin.
func isMasked(entry zk.ACL) bool {
	return entry.Scheme == "digest" && strings.HasSuffix(entry.ID, ":x")
}

func errHiddenACL(parent string) error {
	return fmt.Errorf("%w to read the whole ACL of %.200q, which a new node inherits: use WithACL, or other credentials", zk.ErrNoAuth, parent)
}

// createAtOnce calls create for a contender's nodes, without waiting to learn
// their ACL. If it has had to guess, it returns the guess, and protect must follow.
// A client with no credentials does not ask, since where it may create, so may the world.
func (r *recipe) createAtOnce(l link, create func(acl []zk.ACL)) (guess []zk.ACL) {
	acl := r.knownACL(l, r.path)
	if acl == nil {
		acl = openACL
	}
	if r.acl != nil || l.anonymous {
		create(acl)
		return nil
	}
	r.client.Overlap(
		func() { create(acl) },
		func() { _, _ = r.currentACL(l, r.path) }) // protect reports its error.
	return acl
}

// protect mends a wrong guess at the ACL of the named children, in the same
// round trip as the calls of meanwhile.
func (r *recipe) protect(l link, guess []zk.ACL, meanwhile func(), names ...string) error {
	if guess == nil || len(names) == 0 {
		meanwhile()
		return nil
	}
	acl, err := r.recentACL(l, r.path)
	if ignore(err, zk.ErrNoNode) != nil {
		return err
	}
	if err != nil || slices.Equal(acl, guess) {
		meanwhile()
		return nil
	}
	var restErr error
	r.client.Overlap(
		func() { _, err = l.SetACL(r.child(names[0]), acl, -1) },
		func() { restErr = r.protect(l, guess, meanwhile, names[1:]...) })
	return cmp.Or(ignore(err, zk.ErrNoNode), restErr)
}

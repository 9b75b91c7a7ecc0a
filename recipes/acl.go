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

// aclSource says which ACL a recipe's new nodes get: the one from WithACL, or else their parent's.
type aclSource struct {
	fixed []zk.ACL                   // nil if nodes inherit theirs
	cache *atomic.Pointer[cachedACL] // spares a read for each node; unused if fixed is set
}

// cachedACL is the ACL for new nodes under dir, as it was read on one connection.
type cachedACL struct {
	dir        string
	connection <-chan struct{}
	acl        []zk.ACL
}

// known is the ACL that was given, or last read for dir, or nil.
func (s aclSource) known(l link, dir string) []zk.ACL {
	if s.fixed != nil {
		return s.fixed
	}
	if cached := s.cache.Load(); cached != nil && cached.dir == dir && cached.connection == l.changed {
		return cached.acl
	}
	return nil
}

func (s aclSource) remember(l link, dir string, acl []zk.ACL) {
	if s.fixed == nil {
		s.cache.Store(&cachedACL{dir, l.changed, acl})
	}
}

// mayChange is false if the ACL was given, or the client has no credentials: should
// a parent be protected later, such a client can make nothing there.
func (s aclSource) mayChange(l link) bool { return s.fixed == nil && !l.anonymous }

// current is the ACL for a new node under dir, or zk.ErrNoNode if that is missing.
func (s aclSource) current(l link, dir string) ([]zk.ACL, error) {
	if acl := s.known(l, dir); acl != nil && !s.mayChange(l) {
		return acl, nil
	}
	acl, err := inheritedACL(l, dir)
	if err != nil {
		acl = nil
	}
	s.remember(l, dir, acl)
	return acl, err
}

// recent is current for a node that holds nothing of the user's, where an earlier read will do.
func (s aclSource) recent(l link, dir string) ([]zk.ACL, error) {
	if acl := s.known(l, dir); acl != nil {
		return acl, nil
	}
	return s.current(l, dir)
}

// inheritedACL keeps a new node from being more open than its parent. ZooKeeper
// checks only a node's own ACL, so a protected parent does not protect it.
func inheritedACL(l link, parent string) ([]zk.ACL, error) {
	acl, _, err := l.GetACL(parent)
	switch {
	case errors.Is(err, zk.ErrNoAuth) && l.anonymous: // It could not use a node that it may not read.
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

// aclGuess is the ACL with which a contender made its nodes, so as not to wait
// a round trip for the right one. It is nil if there is nothing to correct.
type aclGuess []zk.ACL

// createWithGuess calls create for nodes under r's path, and reads their ACL meanwhile.
// It returns create's error. The caller must then correct the guess.
func createWithGuess(r *recipe, l link, create func(acl []zk.ACL) error) (aclGuess, error) {
	acl := r.acl.known(l, r.path)
	if acl != nil && !r.acl.mayChange(l) {
		return nil, create(acl)
	}
	if acl == nil {
		acl = openACL
	}
	var isMissing atomic.Bool // A fake makes one call after the other, and so can spare a read that must fail.
	return acl, overlap(r.client, func() error {
		err := create(acl)
		isMissing.Store(errors.Is(err, zk.ErrNoNode))
		return err
	}, func() error {
		if !isMissing.Load() {
			_, _ = r.acl.current(l, r.path) // correct reports its error.
		}
		return nil
	})
}

// correct sets the ACL of the named children if g was wrong, in the same round
// trip as the calls of meanwhile.
func (g aclGuess) correct(r *recipe, l link, meanwhile func(), names ...string) error {
	if g == nil || len(names) == 0 {
		meanwhile()
		return nil
	}
	acl, err := r.acl.recent(l, r.path)
	if ignore(err, zk.ErrNoNode) != nil {
		return err
	}
	if err != nil || slices.Equal(acl, g) {
		meanwhile()
		return nil
	}
	var restErr error
	r.client.Overlap(
		func() { _, err = l.SetACL(r.child(names[0]), acl, -1) },
		func() { restErr = g.correct(r, l, meanwhile, names[1:]...) })
	return cmp.Or(ignore(err, zk.ErrNoNode), restErr)
}

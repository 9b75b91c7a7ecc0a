package recipes

import (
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

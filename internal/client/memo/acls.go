package memo

import (
	"sync"

	"github.com/go-zookeeper/zk"
)

// ACLs has the ACL that a new node was last found to need under each parent. That may have changed since.
type ACLs struct {
	mu   sync.Mutex
	last byParent[[]zk.ACL]
}

// Note keeps acl, which must not change.
func (a *ACLs) Note(parent string, acl []zk.ACL) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.last.put(parent, acl)
}

// Last is what was noted for parent, or nil.
func (a *ACLs) Last(parent string) []zk.ACL {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.last[parent]
}

package sweep

import (
	"maps"
	"strings"
	"sync"
)

// placedName is a name in a path, after depth slashes.
type placedName struct {
	depth int
	name  string
}

func namesIn(h history) map[placedName]bool {
	names := make(map[placedName]bool)
	for _, request := range h {
		for depth, name := range strings.Split(request.Value().path, "/") {
			if name != "" {
				names[placedName{depth, name}] = true
			}
		}
	}
	return names
}

// naming tells random names from fixed ones, by comparing runs that should be alike.
type naming struct {
	mu     sync.Mutex
	common map[placedName]bool // to all the runs
	varies map[int]bool        // by depth
}

func newNaming(first history) *naming {
	return &naming{common: namesIn(first), varies: make(map[int]bool)}
}

func (n *naming) compare(another history) {
	names := namesIn(another)
	n.mu.Lock()
	defer n.mu.Unlock()
	for name := range n.common {
		n.varies[name.depth] = n.varies[name.depth] || !names[name]
	}
	for name := range names {
		n.varies[name.depth] = n.varies[name.depth] || !n.common[name]
	}
	maps.DeleteFunc(n.common, func(name placedName, _ bool) bool { return !names[name] })
}

// loosen puts a star for each name that may be random. Where names vary, that includes any with a
// number: "pod-*" is in every run, but is the form of only some random names, such as "pod-4x7kq".
func (n *naming) loosen(pattern site) site {
	n.mu.Lock()
	defer n.mu.Unlock()
	names := strings.Split(pattern.path, "/")
	for depth, name := range names {
		isFixed := name == "" || n.common[placedName{depth, name}] && !strings.Contains(name, anyName)
		if n.varies[depth] && !isFixed {
			names[depth] = anyName
		}
	}
	pattern.path = strings.Join(names, "/")
	return pattern
}

package zkclient

import (
	"sync"

	"github.com/go-zookeeper/zk"
)

// watchList knows of watches that a *zk.Conn is sure to have. It may miss one
// that is being set just as another on the same node fires.
type watchList struct {
	mu      sync.Mutex
	watches map[watched]*bool // true once the server has accepted one; nil to keep no list
}

type watched struct {
	path     string
	children bool
}

// expect precedes a call that sets a watch; the result follows it.
func (l *watchList) expect(w watched) (done func(set bool)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	accepted := l.watches[w]
	if accepted == nil {
		if accepted = new(bool); l.watches != nil {
			l.watches[w] = accepted
		}
	}
	return func(set bool) {
		l.mu.Lock()
		defer l.mu.Unlock()
		if *accepted = *accepted || set; !*accepted && l.watches[w] == accepted {
			delete(l.watches, w)
		}
	}
}

func (l *watchList) fired(event zk.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if event.Type != zk.EventNodeChildrenChanged {
		delete(l.watches, watched{event.Path, false})
	}
	if event.Type != zk.EventNodeCreated && event.Type != zk.EventNodeDataChanged {
		delete(l.watches, watched{event.Path, true})
	}
}

func (l *watchList) any() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, accepted := range l.watches {
		if *accepted {
			return true
		}
	}
	return false
}

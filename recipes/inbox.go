package recipes

import (
	"slices"
	"sync"

	"github.com/go-zookeeper/zk"
)

// inbox gathers notifications from any number of watches for one reader.
type inbox struct {
	mu     sync.Mutex
	keys   []string
	posted chan zk.Event
}

func newInbox() *inbox { return &inbox{posted: make(chan zk.Event, 1)} }

// forward posts key when one of the watches fires, unless l's context or
// connection ends first. The caller may touch them again once it has the key.
func (in *inbox) forward(l link, key string, watches ...*watch) {
	if slices.ContainsFunc(watches, (*watch).fired) { // A goroutine would race with the caller.
		in.post(key)
		return
	}
	go func() {
		if l.await(watches...) == nil {
			in.post(key)
		}
	}()
}

func (in *inbox) post(key string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.keys = append(in.keys, key)
	select {
	case in.posted <- zk.Event{}:
	default:
	}
}

// collect takes the keys posted so far, sorted, and a watch for the next.
func (in *inbox) collect() ([]string, watch) {
	in.mu.Lock()
	defer in.mu.Unlock()
	select {
	case <-in.posted:
	default:
	}
	keys := in.keys
	in.keys = nil
	slices.Sort(keys)
	return slices.Compact(keys), watch{events: in.posted}
}

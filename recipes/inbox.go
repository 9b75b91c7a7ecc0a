package recipes

import (
	"slices"
	"sync"

	"github.com/go-zookeeper/zk"
)

// inbox gathers news from any number of watches for one reader.
type inbox struct {
	mu   sync.Mutex
	keys []string
	bell chan zk.Event
}

func newInbox() *inbox { return &inbox{bell: make(chan zk.Event, 1)} }

// forward posts key when w fires, unless l's context or connection ends first.
func (in *inbox) forward(l link, w watch, key string) {
	go func() {
		if l.await(&w) == nil {
			in.post(key)
		}
	}()
}

func (in *inbox) post(key string) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.keys = append(in.keys, key)
	select {
	case in.bell <- zk.Event{}:
	default:
	}
}

// collect takes the keys posted so far, sorted, and a watch for the next.
func (in *inbox) collect() ([]string, watch) {
	in.mu.Lock()
	defer in.mu.Unlock()
	select {
	case <-in.bell:
	default:
	}
	keys := in.keys
	in.keys = nil
	slices.Sort(keys)
	return slices.Compact(keys), watch{events: in.bell}
}

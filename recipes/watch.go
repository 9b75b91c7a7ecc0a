package recipes

import (
	"cmp"
	"errors"

	"github.com/go-zookeeper/zk"

	clientwatch "github.com/zksim/zksim/internal/client/watch"
)

// watch is a node as it was read, and whether its watch has fired since.
type watch struct {
	path      string
	data      []byte
	stat      *zk.Stat // nil if it was missing
	events    <-chan zk.Event
	shared    *clientwatch.Shared // whose events those are; nil for an inbox's
	triggered bool
	gone      bool
}

// watchNode reads a node and watches it in one call, so that no deletion can
// fall between the two. A missing node counts as one that has just been deleted.
func (l link) watchNode(path string) (watch, error) {
	data, stat, shared, err := l.watches.GetW(l.conn, path)
	switch {
	case errors.Is(err, zk.ErrNoNode):
		return watch{path: path, triggered: true, gone: true}, nil
	case err != nil:
		return watch{path: path}, err
	}
	return watch{path: path, data: data, stat: stat, events: shared.Events, shared: shared}, nil
}

// watchPath is watchNode that also waits for a missing node to be made.
func (l link) watchPath(path string) (watch, error) {
	w, err := l.watchNode(path)
	if err == nil && w.gone {
		return l.watchMissing(path)
	}
	return w, err
}

// watchList lists a node and watches the list.
func (l link) watchList(path string) ([]string, watch, error) {
	names, stat, shared, err := l.watches.ChildrenW(l.conn, path)
	if err != nil {
		return nil, watch{path: path}, err
	}
	return names, watch{path: path, stat: stat, events: shared.Events, shared: shared}, nil
}

// watchChildren is watchList that also waits for a missing node to be made.
func (l link) watchChildren(path string) ([]string, watch, error) {
	names, w, err := l.watchList(path)
	if errors.Is(err, zk.ErrNoNode) {
		w, err = l.watchMissing(path)
	}
	return names, w, err
}

// watchMissing watches a node that was missing a moment ago. If it is there now, the watch has fired.
func (l link) watchMissing(path string) (watch, error) {
	shared, err := l.watches.AwaitCreation(l.conn, path)
	if err != nil {
		return watch{path: path, triggered: true}, ignore(err, zk.ErrNodeExists)
	}
	return watch{path: path, events: shared.Events, shared: shared}, nil
}

// fired reports whether the node may have changed since it was read.
func (w *watch) fired() bool {
	select {
	case event, received := <-w.events:
		w.receive(event, received)
	default:
	}
	return w.triggered
}

// deleted reports whether the node is known to have been deleted since it was read.
func (w *watch) deleted() bool { return w.fired() && w.gone }

func (w *watch) receive(event zk.Event, received bool) {
	if w.shared != nil {
		event = w.shared.Settle(event, received)
	}
	w.events = nil
	w.triggered = true
	w.gone = event.Type == zk.EventNodeDeleted
}

// awaitChange blocks until a node is written or gone, and then asks to read again.
func (l link) awaitChange(path string) error {
	w, err := l.watchNode(path)
	if err != nil {
		return err
	}
	return cmp.Or(l.await(&w), errAgain)
}

// await blocks until one of up to three watches has fired, or check fails.
func (l link) await(watches ...*watch) error {
	var events [3]<-chan zk.Event
	for i, w := range watches {
		if w == nil {
			continue
		}
		if w.fired() {
			return l.check()
		}
		events[i] = w.events
	}
	select {
	case event, received := <-events[0]:
		watches[0].receive(event, received)
	case event, received := <-events[1]:
		watches[1].receive(event, received)
	case event, received := <-events[2]:
		watches[2].receive(event, received)
	case <-l.changed:
	case <-l.ctx.Done():
	}
	return l.check()
}

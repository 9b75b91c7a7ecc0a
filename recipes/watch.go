package recipes

import (
	"cmp"
	"errors"

	"github.com/go-zookeeper/zk"
)

// watch is a node as it was read, and what has been heard of it since.
type watch struct {
	path   string
	data   []byte
	stat   *zk.Stat // nil if it was missing
	events <-chan zk.Event
	heard  bool
	gone   bool
}

// watchNode reads a node and watches it in one call, so that no deletion can
// fall between the two. A missing node counts as one that has just been deleted.
func (l link) watchNode(path string) (watch, error) {
	data, stat, events, err := l.GetW(path)
	if errors.Is(err, zk.ErrNoNode) {
		return watch{path: path, heard: true, gone: true}, nil
	}
	return watch{path: path, data: data, stat: stat, events: events}, err
}

// watchPath is watchNode that also waits for a missing node to be made.
func (l link) watchPath(path string) (watch, error) {
	w, err := l.watchNode(path)
	if err == nil && w.gone {
		return l.watchMissing(path)
	}
	return w, err
}

// watchChildren lists a node and watches the list, or waits for the node to be made.
func (l link) watchChildren(path string) ([]string, watch, error) {
	names, stat, events, err := l.ChildrenW(path)
	if errors.Is(err, zk.ErrNoNode) {
		w, err := l.watchMissing(path)
		return nil, w, err
	}
	return names, watch{path: path, stat: stat, events: events}, err
}

// watchMissing watches a node that was missing a moment ago. If it is there now, the watch has fired.
func (l link) watchMissing(path string) (watch, error) {
	made, _, events, err := l.ExistsW(path)
	return watch{path: path, events: events, heard: made}, err
}

// fired reports whether the node may have changed since it was read.
func (w *watch) fired() bool {
	select {
	case event := <-w.events:
		w.hear(event)
	default:
	}
	return w.heard
}

func (w *watch) hear(event zk.Event) {
	w.events, w.heard, w.gone = nil, true, event.Type == zk.EventNodeDeleted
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
	case event := <-events[0]:
		watches[0].hear(event)
	case event := <-events[1]:
		watches[1].hear(event)
	case event := <-events[2]:
		watches[2].hear(event)
	case <-l.changed:
	case <-l.ctx.Done():
	}
	return l.check()
}

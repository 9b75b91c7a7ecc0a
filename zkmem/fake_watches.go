package zkmem

import (
	"cmp"
	"maps"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/proto"
)

type watchKind uint8

const (
	existWatch watchKind = iota
	dataWatch
	childWatch
)

type watched struct {
	path string
	kind watchKind
}

// fakeWatches is the channels that a fake's callers wait on.
type fakeWatches map[watched][]chan zk.Event

// add returns the channel for a request that asked for a watch, or nil if it set none.
func (w *fakeWatches) add(req *proto.Request, code proto.Code) <-chan zk.Event {
	key := watched{req.Path, dataWatch}
	switch {
	case code == proto.NoNode && req.Op == proto.OpExists:
		key.kind = existWatch
	case code != proto.OK:
		return nil
	case req.Op == proto.OpGetChildren2:
		key.kind = childWatch
	}
	if *w == nil {
		*w = make(fakeWatches)
	}
	events := make(chan zk.Event, 1)
	(*w)[key] = append((*w)[key], events)
	return events
}

func (w fakeWatches) notify(event zk.EventType, path string) {
	first, last := existWatch, childWatch
	switch event {
	case zk.EventNodeCreated:
		last = existWatch
	case zk.EventNodeDataChanged:
		last = dataWatch
	case zk.EventNodeChildrenChanged:
		first = childWatch
	}
	for kind := first; kind <= last; kind++ {
		w.fire(watched{path, kind}, zk.Event{Type: event, State: zk.StateSyncConnected, Path: path})
	}
}

func (w fakeWatches) invalidate(err error) {
	for _, key := range w.sorted() {
		w.fire(key, zk.Event{Type: zk.EventNotWatching, State: zk.StateDisconnected, Path: key.path, Err: err})
	}
}

func (w fakeWatches) fire(key watched, event zk.Event) {
	for _, events := range w[key] {
		events <- event
		close(events)
	}
	delete(w, key)
}

// list is what to send after a reconnect, or nil.
func (w fakeWatches) list(lastZxid int64) *proto.Watches {
	if len(w) == 0 {
		return nil
	}
	var paths [childWatch + 1][]string
	for _, key := range w.sorted() {
		paths[key.kind] = append(paths[key.kind], key.path)
	}
	return &proto.Watches{RelativeZxid: lastZxid, Exist: paths[existWatch], Data: paths[dataWatch], Child: paths[childWatch]}
}

func (w fakeWatches) sorted() []watched {
	if len(w) == 0 {
		return nil
	}
	return slices.SortedFunc(maps.Keys(w), func(a, b watched) int {
		return cmp.Or(cmp.Compare(a.path, b.path), cmp.Compare(a.kind, b.kind))
	})
}

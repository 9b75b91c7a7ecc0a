package fake

import (
	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/watch"
	"github.com/zksim/zksim/internal/protocol/proto"
)

// watchChannels is the channels that a fake's callers wait on.
type watchChannels map[watch.Key][]chan zk.Event

// add returns the channel for a request that asked for a watch, or nil if it set none.
func (w *watchChannels) add(req *proto.Request, code proto.Code) <-chan zk.Event {
	key, set := watch.SetBy(req.Op, req.Path, code)
	if !set {
		return nil
	}
	if *w == nil {
		*w = make(watchChannels)
	}
	events := make(chan zk.Event, 1)
	(*w)[key] = append((*w)[key], events)
	return events
}

func (w watchChannels) notify(event zk.EventType, path string) {
	for _, kind := range watch.FiredBy(event) {
		w.fire(watch.Key{Path: path, Kind: kind}, zk.Event{Type: event, State: zk.StateSyncConnected, Path: path})
	}
}

func (w watchChannels) invalidate(err error) {
	for _, key := range watch.Sorted(w) {
		w.fire(key, zk.Event{Type: zk.EventNotWatching, State: zk.StateDisconnected, Path: key.Path, Err: err})
	}
}

func (w watchChannels) fire(key watch.Key, event zk.Event) {
	for _, events := range w[key] {
		events <- event
		close(events)
	}
	delete(w, key)
}

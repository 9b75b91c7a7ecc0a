// Package watch is a client's side of one-shot watches: which it has, which an
// event fires, how they are set again after a reconnect, and how waits share them.
package watch

import (
	"cmp"
	"maps"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/protocol/proto"
)

// Kind is the list of setWatches in which a watch is sent again.
type Kind uint8

// The kinds: on a missing node, on a node's data, and on its children.
const (
	Exist Kind = iota
	Data
	Child
)

// Key names a watch.
type Key struct {
	Path string
	Kind Kind
}

// SetBy returns the watch that a read which asked for one has set, given its answer.
func SetBy(op proto.Op, path string, code proto.Code) (key Key, set bool) {
	switch {
	case op == proto.OpExists && code == proto.NoNode:
		return Key{path, Exist}, true
	case op == proto.OpGetChildren2:
		return Key{path, Child}, code == proto.OK
	}
	return Key{path, Data}, code == proto.OK
}

var allKinds = []Kind{Exist, Data, Child}

// FiredBy returns the kinds of watch that go-zookeeper fires for an event.
func FiredBy(event zk.EventType) []Kind {
	switch event {
	case zk.EventNodeCreated:
		return allKinds[:Data]
	case zk.EventNodeDataChanged:
		return allKinds[:Child]
	case zk.EventNodeChildrenChanged:
		return allKinds[Child:]
	case zk.EventNodeDeleted:
		return allKinds
	}
	return nil
}

// Sorted returns the keys of watches, in an order that is the same in every run.
func Sorted[T any](watches map[Key]T) []Key {
	if len(watches) == 0 {
		return nil
	}
	return slices.SortedFunc(maps.Keys(watches), func(a, b Key) int {
		return cmp.Or(cmp.Compare(a.Path, b.Path), cmp.Compare(a.Kind, b.Kind))
	})
}

// Restore returns the requests that set watches again, and fire those whose
// nodes have changed since lastZxid. They must precede every call: its reply
// would raise lastZxid, and after a second drop those changes would be missed.
func Restore[T any](watches map[Key]T, lastZxid int64) []proto.Request {
	const maxSize = 128 << 10 // of one request, as in the Java client
	var (
		requests []proto.Request
		lists    *proto.Watches
		size     int
	)
	for _, key := range Sorted(watches) {
		entrySize := 4 + len(key.Path)
		if lists == nil || size+entrySize > maxSize {
			lists, size = &proto.Watches{RelativeZxid: lastZxid}, 0
			requests = append(requests, proto.Request{Xid: proto.SetWatchesXid, Op: proto.OpSetWatches, Watches: lists})
		}
		size += entrySize
		list := [...]*[]string{Exist: &lists.Exist, Data: &lists.Data, Child: &lists.Child}[key.Kind]
		*list = append(*list, key.Path)
	}
	return requests
}

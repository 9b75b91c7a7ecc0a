package core

import (
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/proto"
)

// WatchMode is how long a watch lasts and how far it sees.
type WatchMode uint8

// The modes. A connection has one for each table and path: the latest wins.
const (
	OneShot WatchMode = iota
	Lasting
	Recursive
)

type table uint8

const (
	dataTable table = iota
	childTable
)

type watchKey struct {
	path  string
	table table
}

// watchSlot is a connection's side of a watch.
type watchSlot struct {
	mode  WatchMode
	index int // in its member's list of watchers, for removal in constant time
}

func (c *Conn) watch(key watchKey, mode WatchMode) {
	m := c.member
	slot, ok := c.watches[key]
	if !ok {
		if c.watches == nil {
			c.watches = make(map[watchKey]watchSlot)
		}
		if m.watchers == nil {
			m.watchers = make(map[watchKey][]*Conn)
		}
		slot.index = len(m.watchers[key])
		m.watchers[key] = append(m.watchers[key], c)
	}
	slot.mode = mode
	c.watches[key] = slot
	m.hasRecursive = m.hasRecursive || mode == Recursive
}

// unwatch removes a watch that c has.
func (c *Conn) unwatch(key watchKey) {
	slot := c.watches[key]
	delete(c.watches, key)
	list := c.member.watchers[key]
	last := list[len(list)-1]
	if len(list) == 1 {
		delete(c.member.watchers, key)
		return
	}
	if last != c {
		list[slot.index] = last
		last.watches[key] = watchSlot{last.watches[key].mode, slot.index}
	}
	list[len(list)-1] = nil
	c.member.watchers[key] = list[:len(list)-1]
}

func (c *Conn) addWatch(path string, mode WatchMode) {
	c.watch(watchKey{path, dataTable}, mode)
	c.watch(watchKey{path, childTable}, mode)
}

// findWatches serves checkWatches, and removeWatches if remove is set.
func (c *Conn) findWatches(path string, watchType int32, remove bool) proto.Code {
	code := proto.NoWatcher
	for t, bit := range [...]int32{dataTable: proto.WatchTypeData, childTable: proto.WatchTypeChild} {
		key := watchKey{path, table(t)}
		if _, ok := c.watches[key]; ok && watchType&bit != 0 {
			code = proto.OK
			if remove {
				c.unwatch(key)
			}
		}
	}
	return code
}

// setWatches fires what changed while the client was away, and installs the rest.
func (c *Conn) setWatches(tree *Tree, w *proto.Watches) {
	for _, path := range w.Data {
		switch n := tree.Get(path); {
		case n == nil:
			c.peer.Notify(zk.EventNodeDeleted, path)
		case n.Mzxid > w.RelativeZxid:
			c.peer.Notify(zk.EventNodeDataChanged, path)
		default:
			c.watch(watchKey{path, dataTable}, OneShot)
		}
	}
	for _, path := range w.Exist {
		if tree.Get(path) != nil {
			c.peer.Notify(zk.EventNodeCreated, path)
		} else {
			c.watch(watchKey{path, dataTable}, OneShot)
		}
	}
	for _, path := range w.Child {
		switch n := tree.Get(path); {
		case n == nil:
			c.peer.Notify(zk.EventNodeDeleted, path)
		case n.Pzxid > w.RelativeZxid:
			c.peer.Notify(zk.EventNodeChildrenChanged, path)
		default:
			c.watch(watchKey{path, childTable}, OneShot)
		}
	}
	for _, path := range w.Persistent {
		c.addWatch(path, Lasting)
	}
	for _, path := range w.Recursive {
		c.addWatch(path, Recursive)
	}
}

// fire tells m's watchers of ch, each once.
func (m *member) fire(ch change) {
	if len(m.watchers) == 0 {
		return
	}
	m.fired++
	if ch.event == zk.EventNodeChildrenChanged {
		m.fireAt(watchKey{ch.path, childTable}, ch)
		return
	}
	m.fireTable(dataTable, ch)
	if ch.event == zk.EventNodeDeleted {
		m.fireTable(childTable, ch)
	}
}

func (m *member) fireTable(t table, ch change) {
	m.fireAt(watchKey{ch.path, t}, ch)
	for path, _ := Split(ch.path); m.hasRecursive && path != ""; path, _ = Split(path) {
		m.fireAt(watchKey{path, t}, ch)
	}
}

func (m *member) fireAt(key watchKey, ch change) {
	// Backwards, because unwatch fills the gap from the end.
	for _, c := range slices.Backward(m.watchers[key]) {
		switch mode := c.watches[key].mode; {
		case mode == Recursive && ch.event == zk.EventNodeChildrenChanged, mode != Recursive && key.path != ch.path:
			continue
		case mode == OneShot:
			c.unwatch(key)
		}
		if c.notified != m.fired && c.identity.may(zk.PermRead, ch.acl) {
			c.notified = m.fired
			c.peer.Notify(ch.event, ch.path)
		}
	}
}

// Watch is one entry of a watch table.
type Watch struct {
	Session  int64
	Path     string
	Children bool // in the child table, not the data table
	Mode     WatchMode
}

func (m *member) appendWatches(all []Watch, path string) []Watch {
	add := func(key watchKey) {
		for _, c := range m.watchers[key] {
			all = append(all, Watch{c.session.ID, key.path, key.table == childTable, c.watches[key].mode})
		}
	}
	for _, t := range []table{dataTable, childTable} {
		if path != "" {
			add(watchKey{path, t})
			continue
		}
		for key := range m.watchers {
			if key.table == t {
				add(key)
			}
		}
	}
	return all
}

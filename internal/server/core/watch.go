package core

import (
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/protocol/proto"
)

// WatchMode is how long a watch lasts and how far it sees, or a set of such modes.
type WatchMode uint8

// The modes. A connection may have them all on one path.
const (
	OneShot WatchMode = 1 << iota
	Lasting
	Recursive

	anyMode = OneShot | Lasting | Recursive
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
	modes WatchMode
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
	slot.modes |= mode
	c.watches[key] = slot
	m.hasRecursive = m.hasRecursive || mode == Recursive
}

// unwatch removes some modes of a watch that c has.
func (c *Conn) unwatch(key watchKey, modes WatchMode) {
	slot := c.watches[key]
	slot.modes &^= modes
	if slot.modes != 0 {
		c.watches[key] = slot
		return
	}
	delete(c.watches, key)
	list := c.member.watchers[key]
	last := list[len(list)-1]
	if len(list) == 1 {
		delete(c.member.watchers, key)
		return
	}
	if last != c {
		list[slot.index] = last
		last.watches[key] = watchSlot{last.watches[key].modes, slot.index}
	}
	list[len(list)-1] = nil
	c.member.watchers[key] = list[:len(list)-1]
}

func (c *Conn) addWatch(path string, mode WatchMode) {
	c.watch(watchKey{path, dataTable}, mode)
	if mode != Recursive {
		c.watch(watchKey{path, childTable}, mode)
	}
}

// watchTypes has the modes, by table, that each type of checkWatches and removeWatches stands for.
var watchTypes = map[int32][2]WatchMode{
	proto.WatchTypeChild:      {childTable: OneShot},
	proto.WatchTypeData:       {dataTable: OneShot},
	proto.WatchTypeAny:        {dataTable: anyMode, childTable: anyMode},
	proto.WatchTypePersistent: {dataTable: Lasting, childTable: Lasting},
	proto.WatchTypeRecursive:  {dataTable: Recursive},
}

// findWatches serves checkWatches, and removeWatches if remove is set.
func (c *Conn) findWatches(path string, watchType int32, remove bool) proto.Code {
	byTable, known := watchTypes[watchType]
	if !known {
		return proto.BadArguments
	}
	code := proto.NoWatcher
	for t, modes := range byTable {
		key := watchKey{path, table(t)}
		if c.watches[key].modes&modes != 0 {
			code = proto.OK
			if remove {
				c.unwatch(key, modes)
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
			c.peer.Notify(zk.EventNodeDeleted, path, proto.NoZxid)
		case n.Mzxid > w.RelativeZxid:
			c.tellMissed(zk.EventNodeDataChanged, n)
		default:
			c.watch(watchKey{path, dataTable}, OneShot)
		}
	}
	for _, path := range w.Exist {
		if n := tree.Get(path); n != nil {
			c.tellMissed(zk.EventNodeCreated, n)
		} else {
			c.watch(watchKey{path, dataTable}, OneShot)
		}
	}
	for _, path := range w.Child {
		switch n := tree.Get(path); {
		case n == nil:
			c.peer.Notify(zk.EventNodeDeleted, path, proto.NoZxid)
		case n.Pzxid > w.RelativeZxid:
			c.tellMissed(zk.EventNodeChildrenChanged, n)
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

func (c *Conn) tellMissed(event zk.EventType, n *Node) {
	if c.identity.may(zk.PermRead, n.ACL) {
		c.peer.Notify(event, n.Path, proto.NoZxid)
	}
}

// fire tells m's watchers of ch, each once.
func (m *member) fire(ch change) {
	m.fired++
	if ch.event == zk.EventNodeChildrenChanged {
		m.fireAt(watchKey{ch.path, childTable}, ch)
		return
	}
	m.fireAt(watchKey{ch.path, dataTable}, ch)
	for path, _ := Split(ch.path); m.hasRecursive && path != ""; path, _ = Split(path) {
		m.fireAt(watchKey{path, dataTable}, ch)
	}
	if ch.event == zk.EventNodeDeleted {
		m.fireAt(watchKey{ch.path, childTable}, ch)
	}
}

func (m *member) fireAt(key watchKey, ch change) {
	// Backwards, because unwatch fills the gap from the end.
	for _, c := range slices.Backward(m.watchers[key]) {
		if key.path == ch.path {
			c.unwatch(key, OneShot)
		} else if c.watches[key].modes&Recursive == 0 {
			continue
		}
		if c.notified != m.fired && c.identity.may(zk.PermRead, ch.acl) {
			c.notified = m.fired
			c.peer.Notify(ch.event, ch.path, ch.zxid)
		}
	}
}

// Watch is one entry of a watch table.
type Watch struct {
	Session  int64
	Path     string
	Children bool // in the child table, not the data table
	Modes    WatchMode
}

func (m *member) appendWatches(all []Watch, path string) []Watch {
	add := func(key watchKey) {
		for _, c := range m.watchers[key] {
			all = append(all, Watch{c.session.ID, key.path, key.table == childTable, c.watches[key].modes})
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

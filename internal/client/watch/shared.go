package watch

import (
	"maps"
	"sync"

	"github.com/go-zookeeper/zk"
)

// Shared is a watch that any number may wait for. Each receives from Events,
// and passes what it got to Settle.
type Shared struct {
	Events <-chan zk.Event

	version version
	era     int           // the table's, before the watch was asked for
	event   zk.Event      // set before settled is closed
	settled chan struct{} // closed by the one receiver that got the event
}

// version is what a watch waits to see changed.
type version struct{ created, changed int64 }

func dataVersion(stat *zk.Stat) version { return version{stat.Czxid, stat.Mzxid} }

func childrenVersion(stat *zk.Stat) version { return version{stat.Czxid, stat.Pzxid} }

// Settle returns the watch's event, also to those who found Events closed.
func (w *Shared) Settle(event zk.Event, received bool) zk.Event {
	if received {
		w.event = event
		close(w.settled)
	}
	<-w.settled
	return w.event
}

func (w *Shared) fired() bool {
	select {
	case <-w.settled: // Events is closed only a moment after its event is taken.
		return true
	case event, received := <-w.Events:
		w.Settle(event, received)
		return true
	default:
		return false
	}
}

// covers reports whether w will tell of the next change to a node that was just
// read. If the node has changed and w has not fired, its event was lost.
func (w *Shared) covers(read version) bool { return w.version == read && !w.fired() }

// Reader is the part of a connection that a [Table] uses.
type Reader interface {
	Exists(path string) (bool, *zk.Stat, error)
	ExistsW(path string) (bool, *zk.Stat, <-chan zk.Event, error)
	Get(path string) ([]byte, *zk.Stat, error)
	GetW(path string) ([]byte, *zk.Stat, <-chan zk.Event, error)
	Children(path string) ([]string, *zk.Stat, error)
	ChildrenW(path string) ([]string, *zk.Stat, <-chan zk.Event, error)
}

// Table has a client's shared watches. go-zookeeper keeps a channel for every
// watch call until it fires, so waits that give up would pile them up. Where a
// node is watched already, a Table reads it with no watch and shares that one.
type Table struct {
	mu      sync.Mutex
	watches map[Key]*Shared
	sweepAt int // the size at which fired watches are next dropped
	era     int
}

// Distrust follows a reconnect after which the server may lack the watches so far. None of them is shared again.
func (t *Table) Distrust() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.era++
}

// GetW is c.GetW with a shared watch.
func (t *Table) GetW(c Reader, path string) ([]byte, *zk.Stat, *Shared, error) {
	return readShared(t, Key{path, Data}, c.Get, c.GetW, dataVersion)
}

// ChildrenW is c.ChildrenW with a shared watch.
func (t *Table) ChildrenW(c Reader, path string) ([]string, *zk.Stat, *Shared, error) {
	return readShared(t, Key{path, Child}, c.Children, c.ChildrenW, childrenVersion)
}

// AwaitCreation watches a node that is missing. It fails with zk.ErrNodeExists if it is not.
func (t *Table) AwaitCreation(c Reader, path string) (*Shared, error) {
	w, era := t.pending(Key{path, Exist})
	if w != nil {
		found, _, err := c.Exists(path)
		switch {
		case err != nil:
			return nil, err
		case found:
			return nil, zk.ErrNodeExists
		case !w.fired():
			return w, nil
		}
	}
	found, stat, events, err := c.ExistsW(path)
	switch {
	case err != nil:
		return nil, err
	case found:
		t.add(Key{path, Data}, events, dataVersion(stat), era)
		return nil, zk.ErrNodeExists
	}
	return t.add(Key{path, Exist}, events, version{}, era), nil
}

func readShared[T any](
	t *Table, key Key,
	read func(string) (T, *zk.Stat, error),
	readAndWatch func(string) (T, *zk.Stat, <-chan zk.Event, error),
	versionOf func(*zk.Stat) version,
) (T, *zk.Stat, *Shared, error) {
	var none T
	w, era := t.pending(key)
	if w != nil {
		value, stat, err := read(key.Path)
		if err != nil {
			return none, nil, nil, err
		}
		if w.covers(versionOf(stat)) {
			return value, stat, w, nil
		}
	}
	value, stat, events, err := readAndWatch(key.Path)
	if err != nil {
		return none, nil, nil, err
	}
	return value, stat, t.add(key, events, versionOf(stat), era), nil
}

func (t *Table) pending(key Key) (w *Shared, era int) {
	t.mu.Lock()
	w, era = t.watches[key], t.era
	t.mu.Unlock()
	if w == nil || w.era != era || w.fired() {
		return nil, era
	}
	return w, era
}

func (t *Table) add(key Key, events <-chan zk.Event, v version, era int) *Shared {
	const smallest = 8
	w := &Shared{Events: events, version: v, era: era, settled: make(chan struct{})}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.watches == nil {
		t.watches, t.sweepAt = make(map[Key]*Shared), smallest
	}
	if len(t.watches) >= t.sweepAt {
		maps.DeleteFunc(t.watches, func(_ Key, w *Shared) bool { return w.fired() })
		t.sweepAt = max(2*len(t.watches), smallest)
	}
	t.watches[key] = w
	return w
}

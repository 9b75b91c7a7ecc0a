package recipes

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"
)

const (
	takersName     = "takers"
	takerMarker    = "-taker-"
	frontierFormat = "%d %d"
)

// takerLine is one Take's view of the others. Consumers that would collide on the
// first item stand in line instead, and the nth of them goes for the nth free item.
// The line is only advice: claims decide who has what.
//
// The line's node holds a frontier, below which every item has been claimed, so
// that a consumer need not probe all that the others took while it worked.
type takerLine struct {
	queue  *Queue
	ticket *ticket // nil until the Take has joined
	closed bool    // the server refuses tickets, so do without

	// As last read:
	frontier int64
	length   int
	rank     int      // how many are ahead
	names    []string // only if it has a place
	changed  int64    // the zxid of the last arrival or departure
	watch    watch
}

func (t *takerLine) dir() string { return t.queue.child(takersName) }

func (t *takerLine) hasPlace() bool { return t.ticket != nil && t.ticket.name != "" && !t.closed }

// join takes a place, and reads the frontier of the items whose parent has the given czxid.
func (t *takerLine) join(l link, created int64) error {
	if t.ticket == nil {
		dir, err := t.queue.beside(l, t.dir())
		if err != nil {
			return ignore(err, zk.ErrNoNode)
		}
		t.ticket = &ticket{recipe: dir, marker: takerMarker}
	}
	err := overlap(t.queue.client, func() error { return t.ticket.join(l) }, func() error {
		data, _, err := l.Get(t.dir())
		var parent int64
		if _, err := fmt.Sscanf(string(data), frontierFormat, &parent, &t.frontier); err != nil || parent != created {
			t.frontier = 0
		}
		return ignore(err, zk.ErrNoNode)
	})
	return t.closeIfRefused(err)
}

func (t *takerLine) closeIfRefused(err error) error {
	if errors.Is(err, zk.ErrNoAuth) || errors.Is(err, ErrSequenceOverflow) {
		t.closed = true
		return nil
	}
	return err
}

func (t *takerLine) read(l link) error {
	t.length, t.rank, t.names = 0, 0, nil
	if !t.hasPlace() {
		found, stat, err := l.Exists(t.dir())
		if found && err == nil {
			t.length = int(stat.NumChildren)
		}
		return t.closeIfRefused(err)
	}
	names, w, err := l.watchList(t.dir())
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.Contains(name, takerMarker) })
	t.length = len(names)
	switch {
	case ignore(err, zk.ErrNoNode) != nil:
		return t.closeIfRefused(err)
	case !slices.Contains(names, t.ticket.name):
		t.forgetPlace()
		return nil
	}
	slices.SortFunc(names, func(a, b string) int { return latestFirst(b, a) })
	t.names, t.changed, t.watch = names, w.stat.Pzxid, w
	t.rank = slices.Index(names, t.ticket.name)
	return nil
}

// leaveOps are for the multi that claims an item. firstFree is the first that was seen to be free.
func (t *takerLine) leaveOps(created, firstFree int64) []any {
	if !t.hasPlace() {
		return nil
	}
	ops := []any{deleteOp(t.ticket.child(t.ticket.name))}
	if firstFree > t.frontier {
		ops = append(ops, &zk.SetDataRequest{Path: t.dir(), Data: fmt.Appendf(nil, frontierFormat, created, firstFree), Version: -1})
	}
	return ops
}

func (t *takerLine) forgetPlace() {
	if t.hasPlace() {
		t.ticket.name = ""
	}
}

// evict removes those who were in line when it was read, and still are. The living will join again.
func (t *takerLine) evict(l link) error {
	const most = 128 // Their paths fit one request.
	names, err := l.list(t.dir())
	var ops []any
	for _, name := range names {
		if len(ops) < most && slices.Contains(t.names, name) {
			ops = append(ops, deleteOp(t.dir()+"/"+name))
		}
	}
	if len(ops) > 0 {
		_, err = l.Multi(ops...)
	}
	return t.closeIfRefused(ignore(err, zk.ErrNoNode)) // Somebody else was first.
}

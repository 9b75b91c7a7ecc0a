package fuzz_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/zkmem/zkclient"
)

// historyStep is a call for a client to make.
type historyStep struct {
	Kind        entryKind
	Node        int
	Conditional bool // a write, on the version that the client last saw
}

var historyKinds = []entryKind{writeEntry, writeEntry, readEntry, readEntry, watchEntry, syncEntry}

// historian keeps the history of any number of clients.
type historian struct {
	root string

	mu      sync.Mutex
	clock   int64
	history history
}

func (h *historian) path(node int) string { return h.root + "/node-" + strconv.Itoa(node) }

func (h *historian) makeNodes(c zkclient.Conn) error {
	for node := range historyNodes {
		if _, err := c.Create(h.path(node), []byte("0"), 0, zk.WorldACL(zk.PermAll)); err != nil {
			return err
		}
	}
	return nil
}

func (h *historian) now() int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.clock++
	return h.clock
}

func (h *historian) add(e entry) {
	e.Return = h.now()
	h.mu.Lock()
	defer h.mu.Unlock()
	h.history = append(h.history, e)
}

// witness is one client of a historian.
type witness struct {
	*historian
	id       int
	client   zkclient.Client
	follows  func() bool     // reports whether the client's member is known to be a follower
	changed  <-chan struct{} // closed when the connection that has the watches ends
	watches  [historyNodes]<-chan zk.Event
	versions [historyNodes]int32
}

func (h *historian) witness(id int, c zkclient.Client, follows func() bool) *witness {
	return &witness{historian: h, id: id, client: c, follows: follows, changed: c.Status().Changed}
}

// do makes a call and records it. A failed link is no error.
func (w *witness) do(ctx context.Context, step historyStep) error {
	if _, err := zkclient.AwaitSession(ctx, w.client); err != nil {
		return err
	}
	w.noteNews()
	e := entry{Client: w.id, Kind: step.Kind, Node: step.Node, IfVersion: -1, Call: w.now()}
	if step.Conditional {
		e.IfVersion = w.versions[e.Node]
	}
	if e.Kind == watchEntry && w.watches[e.Node] != nil {
		e.Kind = readEntry
	}
	stat, watch, err := w.call(w.client.WithContext(ctx), &e)
	switch {
	case errors.Is(err, zk.ErrBadVersion):
		e.Outcome = conflicted
	case zkclient.LinkFailed(err), ctx.Err() != nil:
		e.Outcome = inDoubt
	case err != nil:
		return fmt.Errorf("%+v: %w", e, err)
	case stat != nil:
		e.Version, e.Zxid, w.versions[e.Node] = stat.Version, stat.Mzxid, stat.Version
	}

	e.ByLeader = e.Kind == syncEntry && e.Outcome == answered && !w.follows()

	// An event that preceded the reply is in its channel by now.
	reconnected := w.noteNews()
	if reconnected && e.Kind == syncEntry {
		e.ByLeader = true // It is no longer known which member answered.
	}
	if reconnected && e.Kind == watchEntry {
		e.Kind = readEntry
	} else if e.Kind == watchEntry {
		w.watches[e.Node] = watch
	}
	if e.Outcome != inDoubt || e.Kind == writeEntry {
		w.add(e)
	}
	return nil
}

func (w *witness) call(c zkclient.Conn, e *entry) (stat *zk.Stat, watch <-chan zk.Event, err error) {
	var data []byte
	switch path := w.path(e.Node); e.Kind {
	case writeEntry:
		e.Value = int(e.Call)
		stat, err = c.Set(path, []byte(strconv.Itoa(e.Value)), e.IfVersion)
		return stat, nil, err
	case syncEntry:
		_, err = c.Sync(path)
		return nil, nil, err
	case watchEntry:
		data, stat, watch, err = c.GetW(path)
	default:
		data, stat, err = c.Get(path)
	}
	if err == nil {
		e.Value, err = strconv.Atoi(string(data))
	}
	return stat, watch, err
}

func (w *witness) noteNews() (reconnected bool) {
	var fired []int
	for node, watch := range w.watches {
		if len(watch) > 0 {
			fired, w.watches[node] = append(fired, node), nil
		}
	}
	select {
	case <-w.changed:
		w.changed, w.watches = w.client.Status().Changed, [historyNodes]<-chan zk.Event{}
		w.add(entry{Client: w.id, Kind: reconnectEntry})
		return true
	default:
	}
	for _, node := range fired {
		w.add(entry{Client: w.id, Kind: eventEntry, Node: node})
	}
	return false
}

// seal writes to every node, so that a write which was lost shows in its version. It acts as the last client.
func (h *historian) seal(ctx context.Context, c zkclient.Client) error {
	w := h.witness(historyClients-1, c, nil)
	for node := range historyNodes {
		if err := w.do(ctx, historyStep{Kind: writeEntry, Node: node}); err != nil {
			return err
		}
	}
	return nil
}

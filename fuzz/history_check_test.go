package fuzz_test

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

// The size of a history. Each node starts at version zero.
const (
	historyNodes   = 2
	historyClients = 9
)

type entryKind string

const (
	writeEntry     entryKind = "write"
	readEntry      entryKind = "read"
	watchEntry     entryKind = "watch" // a read that sets a watch
	syncEntry      entryKind = "sync"
	eventEntry     entryKind = "event"
	reconnectEntry entryKind = "reconnect" // go-zookeeper may then let a call overtake its watches
)

type entryOutcome string

const (
	answered   entryOutcome = ""
	conflicted entryOutcome = "BadVersion"
	inDoubt    entryOutcome = "no reply" // only a write is recorded with none
)

// entry is one thing that a client did or heard. A client does one at a time.
type entry struct {
	Client    int
	Kind      entryKind
	Node      int
	Value     int   // written or read; no two writes have the same, and none has zero
	IfVersion int32 // of a write; -1 for any
	Outcome   entryOutcome
	Version   int32 // from the node's Stat
	Zxid      int64 // its Mzxid
	Call      int64 // on a clock that all clients share
	Return    int64
	// ByLeader marks a sync that a leader may have answered. It asks nobody, so the
	// sync promises nothing: the leader may be deposed, or have yet to apply a
	// write that a follower has answered.
	ByLeader bool
}

// history has each client's entries in that client's order.
type history []entry

var (
	errInvented        = errors.New("a read shows what nobody wrote")
	errNotLinearizable = errors.New("the writes are not linearizable")
	errStale           = errors.New("a client went back in time")
	errLateEvent       = errors.New("a client saw a change before its event")
	errSpuriousEvent   = errors.New("a client got an event with no change")
)

// check returns the first of ZooKeeper's guarantees that h breaks.
func (h history) check() error {
	writes, err := h.writes()
	if err != nil {
		return err
	}
	if err := linearize(writes); err != nil {
		return err
	}
	views := make(map[int]*clientView)
	for _, e := range h {
		if views[e.Client] == nil {
			views[e.Client] = &clientView{writes: writes, watches: make(map[int]int64)}
		}
		if err := views[e.Client].follow(e); err != nil {
			return fmt.Errorf("%w: %+v", err, e)
		}
	}
	return nil
}

// writes returns them with what the rest of h shows of those in doubt.
func (h history) writes() ([]entry, error) {
	var writes []entry
	byValue, nextAnswer := make(map[int]int), make(map[int]int64)
	for _, e := range slices.Backward(h) {
		if e.Kind != writeEntry {
			continue
		}
		if e.Outcome == inDoubt { // If it is applied at all, it is before its client's next write.
			e.Return = cmp.Or(nextAnswer[e.Client], math.MaxInt64)
		} else {
			nextAnswer[e.Client] = e.Return
		}
		byValue[e.Value], writes = len(writes), append(writes, e)
	}
	for _, e := range h {
		if e.Kind != readEntry && e.Kind != watchEntry || e.Value == 0 && e.Version == 0 {
			continue
		}
		i, found := byValue[e.Value]
		if !found {
			return nil, fmt.Errorf("%w: %+v", errInvented, e)
		}
		w := &writes[i]
		if w.Outcome == inDoubt {
			w.Outcome, w.Version, w.Zxid = answered, e.Version, e.Zxid
		}
		if w.Outcome != answered || w.Node != e.Node || w.Version != e.Version || w.Zxid != e.Zxid || w.Call > e.Return {
			return nil, fmt.Errorf("%w: %+v, against %+v", errInvented, e, *w)
		}
		w.Return = min(w.Return, e.Return)
	}
	return writes, nil
}

// registers is the specification's state.
type registers struct {
	versions [historyNodes]int32
	zxid     int64
	called   [historyClients]int64 // each client's latest write that the leader took
}

// after returns each state that w can lead to.
func (r registers) after(w entry) (next []any) {
	if w.Outcome == inDoubt {
		next = append(next, r)
	}
	if w.Call < r.called[w.Client] {
		return next
	}
	r.called[w.Client] = w.Call
	applies := w.IfVersion == -1 || w.IfVersion == r.versions[w.Node]
	if w.Outcome == conflicted && !applies {
		return []any{r}
	}
	r.versions[w.Node]++
	if applies && (w.Outcome == inDoubt || w.Outcome == answered && w.Version == r.versions[w.Node] && w.Zxid > r.zxid) {
		r.zxid = max(r.zxid, w.Zxid)
		next = append(next, r)
	}
	return next
}

func linearize(writes []entry) error {
	specification := porcupine.NondeterministicModel{
		Init: func() []any { return []any{registers{}} },
		Step: func(state, write, _ any) []any { return state.(registers).after(write.(entry)) },
	}
	operations := make([]porcupine.Operation, len(writes))
	for i, w := range writes {
		operations[i] = porcupine.Operation{ClientId: w.Client, Input: w, Call: w.Call, Return: w.Return}
	}
	switch porcupine.CheckOperationsTimeout(specification.ToModel(), operations, time.Minute) {
	case porcupine.Illegal:
		return errNotLinearizable
	case porcupine.Unknown:
		return errors.New("gave up the search for an order of the writes")
	}
	return nil
}

// clientView is how far into the order of writes one client is known to be.
type clientView struct {
	writes  []entry
	seen    int64
	watches map[int]int64 // for each node, the zxid that it had when the watch was set
	// reconnected lets an event stand for an earlier change: a watch from the
	// last connection, sent again late, fires a new one on the same node too.
	reconnected bool
}

// passed reports whether the client is beyond a write to node that came after zxid.
func (v *clientView) passed(node int, zxid int64) bool {
	return slices.ContainsFunc(v.writes, func(w entry) bool { return w.Node == node && zxid < w.Zxid && w.Zxid <= v.seen })
}

func (v *clientView) follow(e entry) error {
	switch e.Kind {
	case reconnectEntry:
		clear(v.watches)
		v.reconnected = true
	case eventEntry:
		return v.notified(e)
	case writeEntry, syncEntry:
		if e.Outcome == inDoubt || e.ByLeader {
			return nil
		}
		for _, w := range v.writes { // It went through the leader, behind all that had been answered.
			if w.Return < e.Call {
				v.seen = max(v.seen, w.Zxid)
			}
		}
	case readEntry, watchEntry:
		if v.passed(e.Node, e.Zxid) {
			return errStale
		}
	}
	v.seen = max(v.seen, e.Zxid)
	for node, zxid := range v.watches {
		if v.passed(node, zxid) {
			return errLateEvent
		}
	}
	if e.Kind == watchEntry {
		v.watches[e.Node] = e.Zxid
	}
	return nil
}

func (v *clientView) notified(e entry) error {
	zxid, watched := v.watches[e.Node]
	delete(v.watches, e.Node)
	if v.reconnected {
		zxid = 0
	}
	explained := slices.ContainsFunc(v.writes, func(w entry) bool {
		return w.Node == e.Node && w.Call < e.Return && (w.Zxid > zxid || w.Outcome == inDoubt)
	})
	if !watched || !explained {
		return errSpuriousEvent
	}
	return nil
}

package zksteer

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/protocol/describe"
	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/server/server"
	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/rules"
)

// Call is one that a fake has been given, or that a stock client has written.
type Call struct {
	Machine    int
	At         time.Duration
	Text       string
	Stack      []uintptr // nil for a stock client's
	HasArrived bool      // at a server
	WasHeld    bool      // at a server, behind another request, and so in no step
	IsGivenUp  bool      // it stands for the end of a stock client's call, and has only the stack
}

// callLog follows calls from their making, since one that a fault swallows is in no step.
type callLog struct {
	fresh    []*Call
	underWay map[callKey]*Call
}

// callKey goes by the caller if it can, since a fake may send a copy of a message.
type callKey struct {
	caller  *network.Caller
	message *server.Message
}

func keyOf(m *server.Message) callKey {
	if m.Caller != nil {
		return callKey{caller: m.Caller}
	}
	return callKey{message: m}
}

// NewCalls returns those that have been made since it was last asked. None is followed until it first is.
func (c *Cluster) NewCalls() (calls []*Call) {
	c.loop.Hold()
	defer c.loop.Release()
	if c.log == nil {
		c.log = &callLog{underWay: make(map[callKey]*Call)}
	}
	c.noteHeldCalls()
	calls, c.log.fresh = c.log.fresh, nil
	return calls
}

func (c *Cluster) noteHeldCalls() {
	for _, u := range c.users {
		for link := range u.host.Dialled() {
			conn, ok := link.Server().(*server.Conn)
			if !ok {
				continue
			}
			for m := range conn.HeldRequests() {
				if call := c.log.underWay[keyOf(m)]; call != nil {
					call.WasHeld = true
				}
			}
		}
	}
}

// noteCall is called with the lock held.
func (cs *clients) noteCall(m *server.Message) {
	c := cs.c
	if cs.crashed || !(protocol{c}).Traits(network.Up, m).IsCall {
		return
	}
	c.record(rules.Event{Kind: rules.Sent, Process: cs.user.host.Index(), Request: &m.Req})
	if c.log == nil {
		return
	}
	call := &Call{Machine: cs.user.host.Index(), At: c.loop.Now(), Text: describe.Request(&m.Req)}
	if m.Caller != nil {
		call.Stack = m.Caller.Stack
	}
	c.log.fresh, c.log.underWay[keyOf(m)] = append(c.log.fresh, call), call
}

// NoteGiveUp is for machine.Clients.
func (cs *clients) NoteGiveUp() {
	c := cs.c
	c.loop.Hold()
	defer c.loop.Release()
	if c.log != nil && !cs.crashed {
		c.log.fresh = append(c.log.fresh, &Call{Machine: cs.user.host.Index(), Stack: goruntime.Callers(), IsGivenUp: true})
	}
}

// noteArrival precedes a move.
func (c *Cluster) noteArrival(m *network.Move) {
	if c.log == nil || m.Direction != network.Up {
		return
	}
	if call := c.log.find(m.Message()); call != nil {
		call.HasArrived = true
		delete(c.log.underWay, keyOf(contents(m.Message())))
	}
}

func (l *callLog) find(m network.Message) *Call {
	if carrier, ok := m.(server.Carrier); ok {
		return l.underWay[keyOf(carrier.Contents())]
	}
	return nil
}

// CallsAboutToArrive are on a link that nothing holds up.
func (c *Cluster) CallsAboutToArrive() (calls []*Call) {
	c.loop.Hold()
	defer c.loop.Release()
	for _, u := range c.users {
		for link := range u.host.Dialled() {
			if c.log == nil || link.Stall(network.Up) != network.Flowing {
				continue
			}
			for _, m := range link.Queued(network.Up) {
				if call := c.log.find(m); call != nil {
					calls = append(calls, call)
				}
			}
		}
	}
	return calls
}

// MayQueueCalls reports whether a machine may have a stock client that keeps calls to itself, for want of a working connection.
func (c *Cluster) MayQueueCalls(who int) bool {
	c.loop.Hold()
	defer c.loop.Release()
	u := c.users[who]
	if !u.latest.hasDialled || u.latest.crashed {
		return false
	}
	for link := range u.host.Dialled() {
		if takesStockCalls(link) {
			return false
		}
	}
	return true
}

func takesStockCalls(link *network.Link) bool {
	conn, ok := link.Server().(*server.Conn)
	_, isStock := link.Client().(*network.Stream)
	if !ok || !isStock || conn.Session() == nil || link.ServerClosed() {
		return false
	}
	blocksSender := func(m network.Message) bool { return m != network.EOF && contents(m).BlocksSender }
	flows := link.Stall(network.Up) == network.Flowing && link.Stall(network.Down) == network.Flowing
	return flows && !slices.ContainsFunc(link.Queued(network.Up), blocksSender)
}

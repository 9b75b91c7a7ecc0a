package zksteer

import (
	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/server/network"
	"github.com/zksim/zksim/internal/server/server"
	"github.com/zksim/zksim/internal/sim/rules"
)

// history feeds the ledger. The loop's lock guards it.
type history struct {
	ledger rules.Ledger
	step   int
}

// record needs the lock.
func (c *Cluster) record(e rules.Event) {
	e.At, e.Step = c.loop.Now(), c.history.step
	c.history.ledger.Add(&e)
}

// Record adds what only the scheduler knows to the run's history.
func (c *Cluster) Record(e rules.Event) {
	c.loop.Hold()
	defer c.loop.Release()
	c.record(e)
}

// BeginStep is told the index of each choice.
func (c *Cluster) BeginStep(index int) {
	c.loop.Hold()
	defer c.loop.Release()
	c.history.step = index
}

// Ledger has the run's history so far. Use it while every other goroutine is blocked.
func (c *Cluster) Ledger() *rules.Ledger { return &c.history.ledger }

func (c *Cluster) recordWrite(session int64, req *proto.Request, reply *proto.Reply) {
	c.record(rules.Event{Kind: rules.Committed, Session: session, Request: req, Reply: reply})
}

func (c *Cluster) recordEnd(session int64, wasAsked bool) {
	e := rules.Event{Kind: rules.Expired, Session: session}
	if wasAsked {
		e.Kind = rules.Closed
	}
	c.record(e)
}

// recordMove precedes one.
func (c *Cluster) recordMove(move *network.Move) {
	conn, isToServer := move.Link.Server().(*server.Conn)
	carrier, isWhole := move.Message().(server.Carrier)
	if !isToServer || !isWhole || conn.ClientHost().Index() < 0 {
		return
	}
	m := carrier.Contents()
	e := rules.Event{Kind: rules.Arrived, Process: conn.ClientHost().Index(), Request: &m.Req}
	if move.Direction == network.Down {
		e.Kind, e.Reply, e.Session = rules.Heard, &m.Reply, conn.Claimed()
	}
	c.Record(e)
}

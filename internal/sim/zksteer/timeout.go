package zksteer

import (
	"fmt"
	"time"

	"github.com/zksim/zksim/internal/protocol/describe"
)

// NoMachine is the Machine of a [Timeout] that concerns the server alone.
const NoMachine = -1

// Timeout is something that happened because time passed.
type Timeout struct {
	Machine      int // whom it concerns
	Member       int // if no machine
	Text         string
	CostsSession bool // that of a process which lives on
}

// NextTimer is when FireTimer will next have something to do, or loop.Never.
func (c *Cluster) NextTimer() time.Duration { return c.timers.Next() }

// ReadClock follows the passing of time. A delivery does not look at the clock, to be quick.
func (c *Cluster) ReadClock() {
	c.loop.Lock()
	c.loop.Release()
}

// TakeTimeouts returns what timers and changes of the quorum have brought about since it was last called.
func (c *Cluster) TakeTimeouts() []Timeout {
	c.loop.Hold()
	defer c.loop.Release()
	fired := c.fired
	c.fired = nil
	return fired
}

// FireTimer fires the first timer if it is due.
func (c *Cluster) FireTimer() {
	c.loop.Lock()
	defer c.loop.Unlock()
	t := c.loop.Due()
	if t == nil {
		return
	}
	if t.Group != nil && t.Group.Host >= 0 && !t.Deferred() {
		if text := t.Owner.DescribeTimer(t); text != "" {
			c.fired = append(c.fired, Timeout{Machine: t.Group.Host, Text: text})
		}
	}
	c.loop.FireDue()
}

func (c *Cluster) noteUpkeep(expired []int64, reaped []string) {
	c.noteQuorum()
	leader := max(c.leader, 0)
	for _, path := range reaped {
		c.fired = append(c.fired, Timeout{Machine: NoMachine, Member: leader, Text: "removes " + describe.Path(path) + ", which is empty"})
	}
	for _, session := range expired {
		timeout := Timeout{Machine: NoMachine, Member: leader, Text: fmt.Sprintf("session %s expires", describe.Session(session))}
		if u := c.userOf(session); u != nil {
			timeout = Timeout{Machine: u.host.Index(), Text: "its session expires", CostsSession: u.latest.has(session)}
		}
		c.fired = append(c.fired, timeout)
	}
}

func (c *Cluster) noteQuorum() {
	quorum := c.srv.Cluster().Quorum()
	for member := range c.srv.Members() {
		serves, _ := quorum.Serves(member)
		servesAlone := serves && quorum.IsCutOff(member)
		if c.servesAlone[member] && !serves && quorum.IsCutOff(member) {
			c.fired = append(c.fired, Timeout{Machine: NoMachine, Member: member, Text: "gives up on the others, and drops its clients"})
		}
		c.servesAlone[member] = servesAlone
	}
	if leader := quorum.Leader(); leader >= 0 && leader != c.leader && c.srv.Members() > 1 {
		c.fired = append(c.fired, Timeout{Machine: NoMachine, Member: leader, Text: "is elected"})
	}
	c.leader = quorum.Leader()
}

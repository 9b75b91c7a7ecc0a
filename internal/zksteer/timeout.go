package zksteer

import (
	"fmt"
	"time"

	"github.com/zksim/zksim/internal/describe"
)

// NoMachine is the Machine of a [Timeout] that concerns the server alone.
const NoMachine = -1

// Timeout is something that happened because time passed.
type Timeout struct {
	Machine int // whom it concerns
	Text    string
}

// NextTimer is when FireTimer will next have something to do, or loop.Never.
func (c *Cluster) NextTimer() time.Duration { return c.timers.Next() }

// FireTimer fires the first timer if it is due, and says what came of it.
func (c *Cluster) FireTimer() []Timeout {
	c.loop.Lock()
	defer c.loop.Unlock()
	t := c.loop.Due()
	if t == nil {
		return nil
	}
	c.fired = nil
	if t.Group != nil && t.Group.Host >= 0 && !t.Deferred() {
		c.fired = []Timeout{{t.Group.Host, t.Owner.DescribeTimer(t)}}
	}
	c.loop.FireDue()
	return c.fired
}

func (c *Cluster) noteUpkeep(expired []int64, reaped []string) {
	for _, path := range reaped {
		c.fired = append(c.fired, Timeout{NoMachine, "removes " + describe.Path(path) + ", which is empty"})
	}
	for _, session := range expired {
		timeout := Timeout{NoMachine, fmt.Sprintf("session %s expires", describe.Session(session))}
		if m := c.machineOf(session); m != nil {
			timeout = Timeout{m.host.Index(), "its session expires"}
		}
		c.fired = append(c.fired, timeout)
	}
}

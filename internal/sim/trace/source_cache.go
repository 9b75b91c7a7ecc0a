package trace

import (
	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/sim/sched"
)

// sourceCache is [Source] for a run that may be a livelock, which has the same few for a hundred thousand steps.
// The zero value is empty.
type sourceCache struct {
	byStack map[form.Hash]string

	// A stock client's call has no stack, and to find it takes a dump of every goroutine.
	dumps     int
	lastCalls map[int]form.Hash // by process
	habits    map[turn]habit
}

// turn is a process's call, and the one before it.
type turn struct {
	process      int
	before, call form.Hash
}

// habit is the line that a turn has come from, so many times in a row.
type habit struct {
	source string
	times  int
}

func (c *sourceCache) of(scene sched.Scene, e sched.Event) string {
	if c.byStack == nil {
		c.byStack, c.lastCalls, c.habits = make(map[form.Hash]string), make(map[int]form.Hash), make(map[turn]habit)
	}
	if e.IsCall && e.Callers == nil {
		return c.ofStockCall(scene, e)
	}
	var stack form.Hash
	for _, pc := range e.Callers {
		stack = stack.And(uint64(pc))
	}
	if _, known := c.byStack[stack]; !known {
		c.byStack[stack] = Source(scene, e)
	}
	return c.byStack[stack]
}

// ofStockCall goes by habit once a run is longer than anybody reads.
func (c *sourceCache) ofStockCall(scene sched.Scene, e sched.Event) string {
	const freeDumps, settled = 500, 10
	t := turn{e.Process, c.lastCalls[e.Process], e.Call}
	c.lastCalls[e.Process] = e.Call
	h := c.habits[t]
	if c.dumps >= freeDumps && h.times >= settled {
		return h.source
	}
	c.dumps++
	if source := Source(scene, e); source != h.source {
		h = habit{source: source}
	}
	h.times++
	c.habits[t] = h
	return h.source
}

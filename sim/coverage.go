package sim

import "github.com/zksim/zksim/internal/sim/coverage"

// Coverage is what the runs of a search that passed have reached, and so what the pass is worth.
type Coverage struct {
	Calls []CallCoverage `json:"calls"` // in the order of their source lines
	// LostReply counts the runs in which a server took a call whose caller lived on, and never had the reply.
	LostReply int `json:"lostReply"`
	// LostSession counts the runs in which a process lost its session, and lived on.
	LostSession int         `json:"lostSession"`
	Sometimes   []Condition `json:"sometimes,omitempty"`
}

// CallCoverage is the calls to ZooKeeper that are alike but for numbers, ids and data.
type CallCoverage struct {
	Call    string   `json:"call"`    // as in "create /lock/job-* ephemeral sequential"
	Sources []string `json:"sources"` // lines that were seen to make it
	Runs    int      `json:"runs"`    // that made it
	// Struck counts the faults that began while its request or reply was on the way.
	Struck map[Fault]int `json:"struck"`
	// NeverStruckBy is the search's other kinds of fault, less those that cannot aim at its callers.
	NeverStruckBy []Fault `json:"neverStruckBy"`
}

// Condition is one from [World.Sometimes].
type Condition struct {
	Name string `json:"name"`
	Runs int    `json:"runs"` // in which it came true
}

// String is one line.
func (c Coverage) String() string { return c.inner().String() }

// Table has a line for each call, with a column for each kind of fault, and a line for each condition.
func (c Coverage) Table() string { return c.inner().Table() }

func newCoverage(from coverage.Coverage) Coverage {
	c := Coverage{Calls: []CallCoverage{}, LostReply: from.LostReply, LostSession: from.LostSession}
	for _, call := range from.Calls {
		c.Calls = append(c.Calls, CallCoverage(call))
	}
	for _, condition := range from.Sometimes {
		c.Sometimes = append(c.Sometimes, Condition(condition))
	}
	return c
}

func (c Coverage) inner() coverage.Coverage {
	to := coverage.Coverage{LostReply: c.LostReply, LostSession: c.LostSession}
	for _, call := range c.Calls {
		to.Calls = append(to.Calls, coverage.Call(call))
	}
	for _, condition := range c.Sometimes {
		to.Sometimes = append(to.Sometimes, coverage.Condition(condition))
	}
	return to
}

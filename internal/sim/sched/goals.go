package sched

import (
	"errors"
	"strconv"

	"github.com/zksim/zksim/internal/sim/goruntime"
)

// Goal is one of a scenario's "sometimes" conditions.
type Goal struct {
	Name    string
	Reached bool
}

// goals keeps outcome.Goals.
type goals struct {
	r          *run
	conditions []func() bool
	quoted     []string // their names, for a blame
	reached    int
}

func (g *goals) add(name string, condition func() bool) {
	g.r.mu.Lock()
	defer g.r.mu.Unlock()
	g.conditions, g.r.outcome.Goals = append(g.conditions, condition), append(g.r.outcome.Goals, Goal{Name: name})
	g.quoted = append(g.quoted, strconv.Quote(name))
}

// look follows each step. It reports whether the run is to go on.
func (g *goals) look() bool {
	r := g.r
	for i := range g.conditions {
		if r.outcome.Goals[i].Reached {
			continue
		}
		holds := false
		blame := r.ask("condition", g.quoted[i], func() error {
			holds = g.conditions[i]()
			return nil
		})
		if _, unanswered := errors.AsType[goruntime.WouldBlock](blame); blame != nil && !unanswered {
			r.fail(blame)
			return false
		}
		if holds {
			r.outcome.Goals[i].Reached = true
			g.reached++
		}
	}
	return true
}

package search

import (
	"slices"

	"github.com/zksim/zksim/internal/sim/rules"
	"github.com/zksim/zksim/internal/sim/sched"
)

// Advice is sim.Advice.
type Advice struct {
	Rule        rules.Rule
	Text, Token string
}

// noteAdvice keeps the first piece by each rule. Its token is that of the run as it goes if that rule fails it.
func (s *search) noteAdvice(o *sched.Outcome) {
	for _, f := range o.Findings {
		if slices.ContainsFunc(s.total.advice, func(a Advice) bool { return a.Rule == f.Rule }) {
			continue
		}
		failed := *o
		failed.Err = f
		t := s.tokenOf(&failed)
		t.Rules.Shown = f.Rule
		s.total.advice = append(s.total.advice, Advice{f.Rule, f.Text, s.labelled(t)})
	}
}

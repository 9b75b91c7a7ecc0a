package search

import (
	"errors"
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/sched"
	"github.com/zksim/zksim/internal/sim/shrink"
)

// mostKinds of failure end even a search that keeps going. Each is shrunk, and must be read.
const mostKinds = 20

// finding is the first run to fail in some way.
type finding struct {
	*sched.Outcome
	signature string
	savedAs   string // the saved failure that has led to it, if one has
}

// spoils reports whether a run has hung or failed the test.
func spoils(o *sched.Outcome) bool {
	return errors.Is(o.Err, judge.ErrHang) || errors.Is(o.Err, judge.ErrTestFailed)
}

// knownAs is the text of Known that a failure has, if any. No search can go past one that spoils it.
func (c *Config) knownAs(o *sched.Outcome) (text string, isKnown bool) {
	i := slices.IndexFunc(c.Known, func(text string) bool { return strings.Contains(o.Err.Error(), text) })
	if i < 0 || spoils(o) {
		return "", false
	}
	return c.Known[i], true
}

// surelyEnds reports whether a run ends the search, whatever the runs before it come to.
func (c *Config) surelyEnds(o *sched.Outcome) bool {
	if o.Err == nil {
		return false
	}
	_, isKnown := c.knownAs(o)
	// An exhaustive search that has strayed has lost its way.
	return !isKnown && !c.KeepGoing || spoils(o) || errors.Is(o.Err, judge.ErrNondeterministic)
}

// meet keeps a failure of a new kind, and reports whether the search is to end.
func (s *search) meet(o *sched.Outcome, savedAs string) (ends bool) {
	if o.Err == nil {
		return false
	}
	ends = s.cfg.surelyEnds(o)
	if text, isKnown := s.cfg.knownAs(o); isKnown && !ends {
		if s.total.known == nil {
			s.total.known = make(map[string]int)
		}
		s.total.known[text]++
		return false
	}
	signature := shrink.Signature(o.Err, o.Names)
	if !slices.ContainsFunc(s.total.findings, func(f finding) bool { return f.signature == signature }) {
		s.total.findings = append(s.total.findings, finding{o.Clone(), signature, savedAs})
	}
	s.spoilt = s.spoilt || spoils(o)
	return ends || len(s.total.findings) >= mostKinds
}

package sim

import (
	"errors"
	"slices"
	"sync/atomic"
	"testing"
)

// search is one call of Explore.
type search struct {
	t         *testing.T
	cfg       *config
	scenario  Scenario
	overlaid  bool
	careful   atomic.Bool  // poll for quiescence, as synctest.Wait cannot see a wait on a mutex
	tied      atomic.Bool  // a solo run had calls that were alike, so callers must be told apart, which is slow
	abandoned atomic.Int32 // bubbles
	solo      solo

	total     tally
	exhausted bool
}

// Explore searches for a run of s that fails, and returns what it found. It
// leaves t alone, and needs it only to open bubbles; do not call it inside one.
func Explore(t *testing.T, s Scenario, opts ...Option) Result {
	cfg, err := newConfig(opts)
	if err != nil {
		return Result{Failure: &Failure{Err: err}}
	}
	return explore(t, s, cfg)
}

func newSearch(t *testing.T, scenario Scenario, cfg *config) *search {
	s := &search{t: t, cfg: cfg, scenario: scenario}
	if _, s.overlaid = any(t).(overlay); s.overlaid {
		s.solo.enter()
		cfg.workers = 1
	}
	return s
}

func explore(t *testing.T, scenario Scenario, cfg *config) Result {
	s := newSearch(t, scenario, cfg)
	defer s.solo.leave()
	rn := s.newRunner()
	defer rn.close()

	var failure *Failure
	if cfg.replay != nil {
		s.solo.enter()
		failure = s.replay(rn, *cfg.replay)
	} else if found := s.find(rn); found != nil {
		wasShared := s.solo.enter()
		if failure = s.investigate(rn, found); wasShared && cfg.draw == nil && errors.Is(failure.Err, ErrNondeterministic) {
			failure = s.retrySolo(rn, found, failure)
		}
	}
	result := s.result()
	result.Failure = failure
	return result
}

// find returns the first run that fails, or nil.
func (s *search) find(rn *runner) (found *outcome) {
	switch {
	case s.cfg.draw != nil:
		found = s.drawOnce(rn)
	case s.cfg.exhaustive:
		found = s.exhaust(rn)
	default:
		found = s.sample(rn)
	}
	if found != nil {
		found.choices = slices.Clone(found.choices)
	}
	return found
}

// retrySolo searches again on one processor, where goroutines that raced within
// a step take their turns in a fixed order. A failure is never forgotten.
func (s *search) retrySolo(rn *runner, found *outcome, first *Failure) *Failure {
	before := s.total
	s.total, s.cfg.workers = tally{}, 1
	if again := s.find(rn); again != nil {
		if second := s.investigate(rn, again); !errors.Is(second.Err, ErrNondeterministic) {
			return second
		}
	} else if errors.Is(found.err, ErrNondeterministic) {
		return nil // Only the walk of an exhaustive search was upset.
	}
	s.total, s.exhausted = before, false
	return first
}

func (s *search) job(c chooser) job {
	return job{setting: s.cfg.setting, scenario: s.scenario, chooser: c}
}

func (s *search) report() {
	if s.cfg.progress != nil {
		s.cfg.progress(s.result())
	}
}

func (s *search) drawOnce(rn *runner) *outcome {
	d := &drawer{cfg: s.cfg}
	j := s.job(d)
	if s.overlaid {
		j.dice = uint64(s.cfg.draw(1 << 16))
	}
	o := rn.do(j)
	if d.panicked != nil {
		panic(d.panicked) // It is how a tester abandons a case.
	}
	if s.total.add(&o); o.err == nil {
		return nil
	}
	return &o
}

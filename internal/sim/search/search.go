// Package search decides which runs to make: at random, exhaustively, from a
// token or as a property tester draws them. It shrinks the first that fails.
package search

import (
	"context"
	"errors"
	"testing"

	"github.com/zksim/zksim/internal/sim/guide"
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/sched"
	"github.com/zksim/zksim/internal/sim/trace"
)

// ErrStaleToken is sim.ErrStaleToken.
var ErrStaleToken = errors.New("the token no longer fits")

// search is one call of Explore.
type search struct {
	cfg      *Config
	scenario func(*sched.World)
	shared   *sched.Shared
	deadline deadline

	total      tally
	exhausted  bool
	wasStopped bool // by Until
	timedOut   bool // the deadline has ended it
	spoilt     bool // a run has hung or failed the test, so no more are made than the report needs
}

func newSearch(t *testing.T, scenario func(*sched.World), cfg *Config) *search {
	return &search{cfg: cfg, scenario: scenario, shared: sched.NewShared(t, cfg.Setting), deadline: deadlineOf(t)}
}

// fixOrder has goroutines take their turns in a repeatable order, as they always do under the overlay.
func (s *search) fixOrder() {
	if !s.shared.Overlaid() {
		s.shared.Solo.Enter()
	}
}

// Explore searches for a run of scenario that fails. cfg must have been completed.
func Explore(t *testing.T, scenario func(*sched.World), cfg *Config) Result {
	s := newSearch(t, scenario, cfg)
	defer s.shared.Solo.Leave()
	rn := sched.NewRunner(s.shared)
	defer rn.Close()

	failures := s.explore(rn)
	s.nameCalls(rn)
	result := s.result()
	result.Failures = failures
	if len(failures) == 0 {
		result.LeftOut, result.Advice = s.leftOut(), s.total.advice
	}
	return result
}

func (s *search) explore(rn *sched.Runner) (failures []Failure) {
	if s.cfg.Replay != nil {
		s.fixOrder()
		return failuresOf(s.replay(rn, *s.cfg.Replay))
	}
	s.find(rn)
	for i, found := range s.total.findings {
		if s.cfg.Shrinks != nil {
			s.cfg.Shrinks(i+1, len(s.total.findings))
		}
		if report := s.report(rn, found.Outcome); report != nil {
			failures = append(failures, Failure{report, found.savedAs, s.transcribe(rn, found, report.Token, report.Err)})
		}
	}
	if len(failures) > 0 {
		return failures
	}
	return failuresOf(s.conclude(rn))
}

func failuresOf(report *trace.Report) []Failure {
	if report == nil {
		return nil
	}
	return []Failure{{Report: report}}
}

// report is nil if the run has turned out not to be a failure.
func (s *search) report(rn *sched.Runner, found *sched.Outcome) *trace.Report {
	if s.cfg.Unshrunk {
		return s.failure(found, found)
	}
	s.fixOrder()
	failure := s.investigate(rn, found)
	if s.cfg.Draw == nil && len(s.total.findings) == 1 && errors.Is(failure.Err, judge.ErrNondeterministic) {
		return s.retry(rn, found, failure)
	}
	if s.firstRunNowFails(rn) {
		failure.Details += "The first run of the search passed, and now fails. So something outlives a run, such as a package\n" +
			"variable, and the token will not replay in a new process.\n"
	}
	return failure
}

// conclude has the judge look at a search in which no run has failed.
func (s *search) conclude(rn *sched.Runner) *trace.Report {
	evidence := &s.total.evidence
	evidence.Overlaid, evidence.SharedLocks = s.shared.Overlaid(), s.sharedLocks(rn)
	evidence.IsPartial = s.wasStopped && !errors.Is(s.cfg.Until.Err(), context.DeadlineExceeded)
	evidence.Timeout = s.timeout()
	var verdict judge.Verdict
	switch {
	case s.cfg.Draw != nil || s.cfg.IsMerged:
		verdict = evidence.VerdictOnRuns()
	case s.cfg.Shards > 1:
		shard := *evidence
		shard.IsPartial = true
		verdict = shard.Verdict()
	default:
		verdict = evidence.Verdict()
	}
	if verdict.Passed() {
		return nil
	}
	return trace.NewReport(&sched.Outcome{Verdict: verdict})
}

// stops reports whether Until or the deadline ends the search, ahead of a run. The first is always made.
func (s *search) stops() bool {
	s.wasStopped = s.wasStopped || s.total.runs > 0 && s.cfg.Until.Err() != nil
	s.timedOut = s.timedOut || !s.wasStopped && s.total.runs > 0 && s.deadline.endsSearch()
	return s.wasStopped || s.timedOut
}

func (s *search) firstRunNowFails(rn *sched.Runner) bool {
	if s.total.runs < 2 || !s.total.firstPassed || s.cfg.Exhaustive || s.spoilt {
		return false
	}
	return runAttempt(s, rn, guide.NewChooser(), newPlanner(s.cfg).plan()).Err != nil
}

// find makes runs until it has the findings that it is to look for.
func (s *search) find(rn *sched.Runner) {
	switch {
	case s.cfg.Draw != nil:
		drawOnce(s, rn)
	case s.trySaved(rn):
	case s.cfg.Exhaustive:
		exhaust(s, rn)
	default:
		sample(s, rn)
	}
}

// retry searches again, now that goroutines which raced within a step take their
// turns in a fixed order, and lazy initialisers have run. A failure is never forgotten.
func (s *search) retry(rn *sched.Runner, found *sched.Outcome, first *trace.Report) *trace.Report {
	before := s.total
	s.total, s.cfg.Workers, s.wasStopped, s.timedOut = tally{}, 1, false, false
	s.find(rn)
	if again := s.total.findings; len(again) > 0 {
		if second := s.investigate(rn, again[0].Outcome); !errors.Is(second.Err, judge.ErrNondeterministic) {
			return second
		}
	} else if errors.Is(found.Err, judge.ErrNondeterministic) {
		return nil // Only the walk of an exhaustive search was upset.
	}
	s.total, s.exhausted = before, false
	return first
}

func (s *search) job(c sched.Chooser) sched.Job {
	return sched.Job{Setting: s.cfg.Setting, Scenario: s.scenario, Chooser: c}
}

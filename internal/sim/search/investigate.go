package search

import (
	"errors"
	"fmt"

	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/sched"
	"github.com/zksim/zksim/internal/sim/shrink"
	"github.com/zksim/zksim/internal/sim/trace"
)

// confirmations is how often a failure must repeat, since one that is up to chance
// may well do so once. A very long run has had its chances to go another way.
func confirmations(found *sched.Outcome) int {
	const most, steps = 5, 50_000
	return min(most, steps/(len(found.Choices)+1))
}

// investigate turns a run that failed into a report: it repeats the run,
// shrinks it, and repeats the shrunk one for its trace.
func (s *search) investigate(rn *sched.Runner, found *sched.Outcome) *trace.Report {
	if spoils(found) || errors.Is(found.Err, judge.ErrNondeterministic) {
		// To repeat the last step would only hang, or fail the test, again.
		j := s.replayJob(s.tokenOf(found), true)
		j.HaltAt = len(found.Choices)
		traced := *found
		if len(found.Choices) > 0 {
			traced.Observer = rn.Run(j).Observer
		}
		if errors.Is(found.Err, judge.ErrNondeterministic) {
			traced.Stacks = nil
		}
		return s.failure(&traced, found)
	}
	best, cutoff := found, shrink.Cutoff("")
	if s.cfg.Draw == nil {
		for range confirmations(found) {
			if s.cutoff() != "" {
				break
			}
			if _, same := s.repeat(rn, found, false); same {
				continue
			}
			if again, same := s.repeat(rn, found, true); !same {
				return s.nondeterminism(found, again)
			}
			return s.nondeterminism(found, nil)
		}
		best, cutoff = s.shrink(rn, found)
	}
	report := s.traceShrunk(rn, best, found)
	report.ShrinkCutoff = string(cutoff)
	return report
}

// traceShrunk reports on best, or on found if best does not repeat.
func (s *search) traceShrunk(rn *sched.Runner, best, found *sched.Outcome) *trace.Report {
	if best.Observer != nil {
		return s.addDoubts(s.failure(best, found), found, best)
	}
	again, same := s.repeat(rn, best, true)
	if !same && best != found { // Shrinking is impatient, and may have taken a long wait for a stuck run.
		best = found
		again, same = s.repeat(rn, best, true)
	}
	if !same {
		return s.nondeterminism(found, again)
	}
	report := s.failure(again, found) // Its token holds the error as the run gives it.
	return s.addDoubts(report, best, again)
}

// addDoubts says what else than the code may have failed a run, which has been made twice.
func (s *search) addDoubts(report *trace.Report, first, again *sched.Outcome) *trace.Report {
	verdict := judge.WithSharedLocks(judge.Verdict{Err: report.Err}, s.sharedLocksOf(first, again))
	if again.MayWake {
		verdict = judge.SleepsUnseen(verdict)
	}
	report.Err = verdict.Err
	if verdict.Advice != "" {
		report.Details += verdict.Advice + "\n"
	}
	return report
}

func (s *search) shrink(rn *sched.Runner, found *sched.Outcome) (*sched.Outcome, shrink.Cutoff) {
	isKnown := func(o *sched.Outcome) bool {
		_, isKnown := s.cfg.knownAs(o)
		return isKnown && s.cfg.Replay == nil
	}
	return shrink.Shrink(rn, s.job(nil), found, shrink.Options{
		Overlaid: s.shared.Overlaid(), MayLeaveEnsemble: s.cfg.mixed, Kinds: s.cfg.kindsFor, NewGuide: s.cfg.newGuide,
		MaySwitch: !s.cfg.Off.Has(sched.Switches), Cutoff: s.cutoff, IsKnown: isKnown,
		NewObserver: func() sched.Observer { return trace.NewRecorder(len(found.Choices)) },
	})
}

func (s *search) cutoff() shrink.Cutoff {
	switch {
	case s.cfg.Interrupt.Err() != nil:
		return shrink.AtSignal
	case s.deadline.endsReplays():
		return shrink.AtDeadline
	}
	return ""
}

func (s *search) tokenOf(o *sched.Outcome) *token {
	return newToken(s.cfg.settingOf(o), s.shared.Overlaid(), o)
}

func (s *search) replayJob(t *token, traced bool) sched.Job {
	j := sched.Job{Setting: t.Setting, Scenario: s.scenario, Chooser: &replayer{token: t}, Plan: t.Plan}
	if traced {
		j.NewObserver = func() sched.Observer { return trace.NewRecorder(t.length) }
	}
	return j
}

// repeat replays a run, and reports whether it went the same way.
func (s *search) repeat(rn *sched.Runner, o *sched.Outcome, traced bool) (again *sched.Outcome, same bool) {
	t := s.tokenOf(o)
	j := s.replayJob(t, traced)
	if !traced {
		j.Setting.StuckAfter = shrink.Patience(j.Setting, o)
	}
	return s.attempt(rn, j, t)
}

func (s *search) attempt(rn *sched.Runner, j sched.Job, t *token) (again *sched.Outcome, same bool) {
	o := rn.Run(j)
	return o.Clone(), o.Err != nil && digest(&o) == t.digest
}

// nondeterminism reports a failure that did not repeat. With no again, it repeated only at times.
func (s *search) nondeterminism(found, again *sched.Outcome) *trace.Report {
	report := *found
	difference := "one replay failed the same way, and another did not"
	if again != nil {
		report.Observer, difference = again.Observer, firstDifference(found, again)
	}
	report.Verdict, report.Stacks = judge.DidNotRepeat(found.Err, difference, s.shared.Overlaid()), nil
	return s.failure(&report, found)
}

func firstDifference(found, again *sched.Outcome) string {
	for i, c := range found.Choices {
		if i < len(again.Choices) && again.Choices[i].Repeats(c) {
			continue
		}
		who := "the server"
		if c.Kind != sched.StepTime && int(c.Actor()) < len(found.Names) {
			who = found.Names[c.Who]
		}
		return fmt.Sprintf("step %d was the first that differed. In the run that failed it was a %v step of %s; the trace is the replay's",
			again.Observer.(*trace.Recorder).NumberOf(i), c.Kind, who)
	}
	ending := "did not fail"
	if again.Err != nil {
		ending = fmt.Sprintf("failed with %q", again.Err)
	}
	return fmt.Sprintf("the first difference came after step %d: the replay %s", again.Observer.(*trace.Recorder).NumberOf(len(found.Choices))-1, ending)
}

// replay repeats a token's run. It never passes: the token stands for a failure.
func (s *search) replay(rn *sched.Runner, text string) *trace.Report {
	t, err := parseToken(text)
	switch {
	case err != nil:
		return &trace.Report{Err: err}
	case t.overlaid && !s.shared.Overlaid():
		return &trace.Report{Err: fmt.Errorf(`%w: it was made under the overlay, and replays only with sim.Main or "zksim test"`, ErrStaleToken)}
	}
	t.complete(s.cfg.Setting)
	s.cfg.Setting = t.Setting
	j := s.replayJob(t, true)
	o, same := s.attemptUntilWarm(rn, j, t)
	s.count(o)
	switch {
	case same && t.Rules.Shown != "": // The search has spent nothing on shrinking advice.
		o.Observer = nil
		return s.investigate(rn, o)
	case same && shrink.FailsWithEveryone(rn, j, o):
	case same || o.Err == nil:
		o.Err = fmt.Errorf("%w: the run no longer fails as it did. If the code has changed, search again without the token", ErrStaleToken)
	default:
		o.Err = fmt.Errorf("%w: the run now fails in another way: %w", ErrStaleToken, o.Err)
	}
	failure := s.failure(o, o)
	failure.Token = text
	if !same || len(o.Contentions) == 0 && !o.MayWake {
		return failure
	}
	again, _ := s.attempt(rn, j, t)
	return s.addDoubts(failure, o, again)
}

// warmUps is how many more tries a replay gets. Each may get past one more lazy initialiser.
const warmUps = 10

// attemptUntilWarm allows for lazy initialisers, such as encoding/json's. They had run
// when the token was made, and in a new program they shift the draws of their step.
// If no try goes the same way, it returns the first.
func (s *search) attemptUntilWarm(rn *sched.Runner, j sched.Job, t *token) (o *sched.Outcome, same bool) {
	first, same := s.attempt(rn, j, t)
	if same || !s.shared.Overlaid() || spoils(first) {
		return first, same
	}
	for range warmUps {
		again, same := s.attempt(rn, j, t)
		if same || spoils(again) {
			return again, same
		}
	}
	return first, false
}

// failure builds the report on shown, a traced run that was shrunk from found.
func (s *search) failure(shown, found *sched.Outcome) *trace.Report {
	report := trace.NewReport(shown)
	report.FoundSteps = found.Steps
	if len(shown.Choices) == 0 {
		return report
	}
	source := shown
	if errors.Is(shown.Err, judge.ErrNondeterministic) {
		source = found
	}
	report.Token = s.labelled(s.tokenOf(source))
	return report
}

func (s *search) labelled(t *token) string {
	if s.cfg.Label == "" {
		return t.String()
	}
	return s.cfg.Label + "." + t.String()
}

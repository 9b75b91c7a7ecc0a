package sim

import (
	"errors"
	"fmt"
	"slices"
)

const usualCauses = `The usual causes:
  - state that outlives a run, such as a variable declared outside the scenario
  - random numbers, or the real world: files, sockets, the environment
  - a range over a map, or a select with several cases ready ("zksim test" controls both)
  - two goroutines or timers that race within one step (start them with Process.Go)
`

// confirmations is how often a failure must repeat, since one that is up to
// chance may well do so once.
const confirmations = 5

// carefulTries is how often a careful search replays before it gives up. Who
// gets a sync.Mutex next depends on how long they have waited in real time.
const carefulTries = 10

// investigate turns a run that failed into a report: it repeats the run,
// shrinks it, and repeats the shrunk one for its trace.
func (s *search) investigate(rn *runner, found *outcome) *Failure {
	if errors.Is(found.err, errHang) || errors.Is(found.err, ErrNondeterministic) || errors.Is(found.err, errMutex) {
		// To repeat the last step would only hang again.
		j := s.replayJob(s.tokenOf(found))
		j.haltAt, j.traced = len(found.choices), true
		traced := *found
		if len(found.choices) > 0 {
			traced.tracer = rn.do(j).tracer
		}
		if errors.Is(found.err, ErrNondeterministic) {
			traced.details = usualCauses
		}
		return s.failure(&traced, found)
	}
	best := found
	if s.cfg.draw == nil {
		for range confirmations {
			if _, same := s.repeat(rn, found, false); same {
				continue
			}
			if again, same := s.repeat(rn, found, true); !same {
				return s.nondeterminism(found, again)
			}
			return s.nondeterminism(found, nil)
		}
		best = new(s.shrink(rn, *found))
	}
	again, same := s.repeat(rn, best, true)
	if !same && best != found { // Shrinking is impatient, and may have taken a long wait for a stuck run.
		again, same = s.repeat(rn, found, true)
	}
	if !same {
		return s.nondeterminism(found, again)
	}
	return s.failure(again, found)
}

func (s *search) tokenOf(o *outcome) *token { return newToken(s.cfg.setting, s.overlaid, o) }

func (s *search) replayJob(t *token) job {
	return job{setting: t.setting, scenario: s.scenario, chooser: &replayer{token: t}, dice: t.dice}
}

// repeat replays a run, and reports whether it went the same way.
func (s *search) repeat(rn *runner, o *outcome, traced bool) (again *outcome, same bool) {
	t := s.tokenOf(o)
	j := s.replayJob(t)
	if j.traced = traced; !traced {
		j.stuckAfter = s.patience(o)
	}
	return s.attempt(rn, j, t)
}

func (s *search) attempt(rn *runner, j job, t *token) (again *outcome, same bool) {
	for tries := 1; ; tries++ {
		o := rn.do(j)
		o.choices = slices.Clone(o.choices)
		if same = o.err != nil && o.digest() == t.digest; same || !s.careful.Load() || tries == carefulTries {
			return &o, same
		}
	}
}

// nondeterminism reports a failure that did not repeat. With no again, it repeated only at times.
func (s *search) nondeterminism(found, again *outcome) *Failure {
	report := *found
	difference := "one replay failed the same way, and another did not"
	if again != nil {
		report.tracer, difference = again.tracer, firstDifference(found, again)
	}
	report.err = fmt.Errorf("%w (%w: this failure did not repeat)", found.err, ErrNondeterministic)
	report.details = fmt.Sprintf("When the same choices were made again, %s.\n%s", difference, usualCauses)
	return s.failure(&report, found)
}

func firstDifference(found, again *outcome) string {
	for i, c := range found.choices {
		if i < len(again.choices) && again.choices[i] == c {
			continue
		}
		who := "the server"
		if c.kind != StepTime && int(c.actor()) < len(found.names) {
			who = found.names[c.who]
		}
		return fmt.Sprintf("step %d was the first that differed. In the run that failed it was a %v step of %s; the trace is the replay's",
			again.tracer.numberOf(i), c.kind, who)
	}
	ending := "did not fail"
	if again.err != nil {
		ending = fmt.Sprintf("failed with %q", again.err)
	}
	return fmt.Sprintf("the first difference came after step %d: the replay %s", again.tracer.numberOf(len(found.choices))-1, ending)
}

// replay repeats a token's run. It never passes: the token stands for a failure.
func (s *search) replay(rn *runner, text string) *Failure {
	t, err := parseToken(text)
	switch {
	case err != nil:
		return &Failure{Err: err}
	case t.overlaid && !s.overlaid:
		return &Failure{Err: fmt.Errorf(`%w: it was made under "zksim test", and replays only there`, ErrStaleToken)}
	}
	s.cfg.setting = t.setting
	j := s.replayJob(t)
	j.traced = true
	o, same := s.attempt(rn, j, t)
	s.total.add(o)
	switch {
	case same:
	case o.err == nil:
		o.err = fmt.Errorf("%w: the run no longer fails as it did. If the code has changed, search again without the token", ErrStaleToken)
	default:
		o.err = fmt.Errorf("%w: the run now fails in another way: %w", ErrStaleToken, o.err)
	}
	failure := s.failure(o, o)
	failure.Token = text
	return failure
}

// failure builds the report on shown, a traced run that was shrunk from found.
func (s *search) failure(shown, found *outcome) *Failure {
	f := &Failure{Err: shown.err, Details: shown.details, FoundSteps: found.steps}
	if len(shown.choices) > 0 {
		source := shown
		if errors.Is(shown.err, ErrNondeterministic) {
			source = found
		}
		if f.Token = s.tokenOf(source).String(); s.cfg.label != "" {
			f.Token = s.cfg.label + "." + f.Token
		}
	}
	if p, ok := errors.AsType[*panicError](shown.err); ok {
		f.Details += framesText(slices.DeleteFunc(goroutine{stack: p.stack}.frames(), frame.isPlumbing))
	}
	if shown.tracer != nil {
		shown.tracer.fill(f)
	}
	return f
}

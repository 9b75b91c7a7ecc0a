package sweep

import (
	"context"
	"fmt"
	"slices"
)

// attempts is how often in a row a run is made whose fault does not fire, or whose failure does not repeat.
const attempts = 3

// concurrency says whether other runs may be under way. Runs that share a file or a port fail each other.
type concurrency int

const (
	besideOthers concurrency = iota
	alone
)

func (s *sweep) try(ctx context.Context, c concurrency, t trial) error {
	o, aimed, err := s.runUntilFired(ctx, c, t)
	switch {
	case err != nil:
		return err
	case o.failed():
		return s.confirm(ctx, t, o)
	case len(o.Faults) < len(aimed):
		s.findings.addUnfired(t, aimed[len(aimed)-1])
	default:
		s.findings.addPass(t, o)
	}
	return nil
}

// runUntilFired runs a trial until its faults fire or the command fails. Names may be random, and clients may race.
func (s *sweep) runUntilFired(ctx context.Context, c concurrency, t trial) (o *Outcome, aimed []Fault, err error) {
	pattern := t.base.history[t.index].Value()
	for range attempts {
		pattern = s.names.loosen(pattern)
		aimed = append(slices.Clip(t.base.faults), t.base.history.aim(t.effect, t.index, pattern))
		o, err = s.runInTurn(ctx, c, aimed)
		if err != nil || o.failed() || len(o.Faults) == len(aimed) {
			break
		}
		if len(o.Faults) > 0 { // The code that recovers may have random names of its own.
			recovery := newNaming(t.base.history)
			recovery.compare(o.history)
			pattern = recovery.loosen(pattern)
		}
	}
	return o, aimed, err
}

// runInTurn makes a run, and takes it for a clean one if no fault fires.
func (s *sweep) runInTurn(ctx context.Context, c concurrency, faults []Fault) (*Outcome, error) {
	turn, hint := s.turn.RLocker(), "if its runs share a file or a port, give --workers 1"
	if c == alone || s.cfg.Workers == 1 {
		turn, hint = &s.turn, "it is flaky, or an earlier run has left something behind"
	}
	turn.Lock()
	defer turn.Unlock()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	s.findings.addRun()
	o, err := s.run(ctx, faults, s.limit)
	if err != nil || len(o.Faults) > 0 {
		return o, err
	}
	if o.failed() {
		return o, &CleanError{fmt.Sprintf("the command passed at first, but then failed with no fault: %s; %s", o.Ending(), hint), o}
	}
	s.names.compare(o.history)
	return o, nil
}

// confirm repeats a trial that has failed, and aims it anew, since its fault may have met a random name by chance.
// A hang is repeated beside others, or each would stop the sweep for a whole time limit.
func (s *sweep) confirm(ctx context.Context, t trial, first *Outcome) error {
	c := alone
	if first.TimedOut {
		c = besideOthers
	}
	for range attempts - 1 {
		again, _, err := s.runUntilFired(ctx, c, t)
		if err != nil {
			return err
		}
		if again.failed() {
			s.findings.addFailure(t, Failure{Outcome: again, Confirmed: true})
			return nil
		}
	}
	s.findings.addFailure(t, Failure{Outcome: first})
	return nil
}

// Package sweep runs a command again and again, each time on a fresh server and with other faults,
// to find those that make it fail.
package sweep

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"github.com/zksim/zksim/internal/child"
	"github.com/zksim/zksim/internal/server"
)

const (
	cleanLimit = 2 * time.Minute
	// pairsUntil is the age of a sweep with no time given at which it starts no more pairs.
	pairsUntil = time.Minute
	// attempts is how often a run is made whose fault does not fire, or whose failure does not repeat.
	attempts = 3
	// cleanRepeats is how often the clean run is repeated, to see that it passes again and which names change.
	cleanRepeats = 2
	// maxKept bounds the requests that are remembered for pairs.
	maxKept = 10_000_000
)

// Config says what to sweep.
type Config struct {
	Command  []string
	NewStage func() (Stage, error)
	Effects  []server.Effect
	Workers  int
	Timeout  time.Duration // of a run; zero to go by the clean run
	Time     time.Duration // after which no run starts; zero for no limit on single faults
	Pairs    bool
	FailFast bool
	Progress func(Result) // called by one goroutine at a time
}

// Result is what a sweep has found so far.
type Result struct {
	Requests, Sessions int // of the clean run
	Singles, Pairs     Tally
	Runs               int
	Failures           []Failure
	Unreached          [][]Fault // whose last fault never fired
}

// Tally counts sets of faults.
type Tally struct {
	Tried int `json:"tried"`
	Total int `json:"total"`
}

// Failure is a run that failed under faults.
type Failure struct {
	*Outcome
	Confirmed bool // it failed again, on its own
	order     int
}

// CleanError is a run with no fault that leaves nothing to sweep.
type CleanError struct {
	Reason string
	*Outcome
}

func (e *CleanError) Error() string { return e.Reason }

// lesson is what is kept of a run that has passed.
type lesson struct {
	faults  []Fault
	history history
	lastHit int // an index in history
}

// trial is a fault to try, after those of the run from which it was learnt.
type trial struct {
	base   *lesson
	index  int // in the history of base
	effect server.Effect
	order  int
}

type sweep struct {
	cfg        Config
	supervisor *child.Supervisor
	limit      time.Duration
	// turn lets a failure be repeated alone, since commands that share a file or a port fail each other.
	turn  sync.RWMutex
	names *naming // of the runs with no fault

	mu     sync.Mutex
	result Result
	passed []*lesson // under one fault, with requests after it
	kept   int
}

// Run sweeps. With an error, the result has what was found before.
func Run(ctx context.Context, cfg Config) (Result, error) {
	s := &sweep{cfg: cfg, supervisor: child.NewSupervisor()}
	defer s.supervisor.Close()
	err := s.sweep(ctx)
	slices.SortFunc(s.result.Failures, func(a, b Failure) int { return cmp.Compare(a.order, b.order) })
	return s.result, err
}

func (s *sweep) sweep(ctx context.Context) error {
	start := time.Now()
	clean, err := s.learn(ctx)
	if err != nil {
		return err
	}
	// A sound client may have to sit out a session, and the machine is now shared.
	s.limit = cmp.Or(s.cfg.Timeout, (10*time.Second + 5*clean.took + clean.longestTimeout).Round(time.Second))
	s.update(func(r *Result) {
		r.Requests, r.Sessions, r.Runs = len(clean.history), clean.clients, 1
		r.Singles.Total = len(clean.history) * len(s.cfg.Effects)
	})
	s.names = newNaming(clean.history)
	for range cleanRepeats {
		if _, err := s.runInTurn(ctx, alone, nil); err != nil {
			return err
		}
	}
	err = s.tryAll(ctx, s.singles(&lesson{history: clean.history}), func() bool {
		return s.cfg.Time > 0 && time.Since(start) > s.cfg.Time || s.cfg.FailFast && s.hasFailed()
	})
	if err == nil && s.cfg.Pairs && !s.hasFailed() {
		err = s.tryAll(ctx, s.pairs(), func() bool { return time.Since(start) > cmp.Or(s.cfg.Time, pairsUntil) || s.hasFailed() })
	}
	if err == nil && s.hasFailed() { // The faults are to blame only if it still passes without them.
		_, err = s.runInTurn(ctx, alone, nil)
	}
	return err
}

func (s *sweep) learn(ctx context.Context) (*Outcome, error) {
	o, err := s.run(ctx, nil, cmp.Or(s.cfg.Timeout, cleanLimit))
	switch {
	case err != nil:
		return nil, err
	case o.TimedOut:
		return nil, &CleanError{fmt.Sprintf("with no fault, the command was %s; --timeout gives it longer", o.Ending()), o}
	case o.failed():
		return nil, &CleanError{"the command fails with no fault: " + o.Ending(), o}
	case o.clients == 0:
		return nil, &CleanError{"the command never connected; it must use the address in ZKSIM_SERVERS", o}
	case len(o.history) == 0:
		return nil, &CleanError{"the command connected, but made no request", o}
	case o.tooLong:
		return nil, &CleanError{fmt.Sprintf("the command makes more than %d requests; sweep a part of it", maxRequests), o}
	}
	return o, nil
}

func (s *sweep) update(change func(*Result)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change(&s.result)
	s.cfg.Progress(s.result)
}

func (s *sweep) hasFailed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.result.Failures) > 0
}

func (s *sweep) singles(clean *lesson) iter.Seq[trial] {
	return func(yield func(trial) bool) {
		for index := range clean.history {
			for _, effect := range s.cfg.Effects {
				if !yield(trial{base: clean, index: index, effect: effect}) {
					return
				}
			}
		}
	}
}

// pairs puts the second fault ever further from the first, so it begins in the code that recovers.
func (s *sweep) pairs() iter.Seq[trial] {
	return func(yield func(trial) bool) {
		for distance, bases := 1, s.passed; len(bases) > 0; distance++ {
			for _, base := range bases {
				for _, effect := range s.cfg.Effects {
					if !yield(trial{base: base, index: base.lastHit + distance, effect: effect}) {
						return
					}
				}
			}
			bases = slices.DeleteFunc(bases, func(base *lesson) bool { return base.lastHit+distance == len(base.history)-1 })
		}
	}
}

// tryAll starts no trial once isOver, and lets those under way end.
func (s *sweep) tryAll(ctx context.Context, trials iter.Seq[trial], isOver func() bool) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var workers sync.WaitGroup
	busy, order := make(chan struct{}, s.cfg.Workers), 0
	for t := range trials {
		busy <- struct{}{}
		if ctx.Err() != nil || isOver() {
			break
		}
		order++
		t.order = order
		workers.Go(func() {
			defer func() { <-busy }()
			if err := s.try(ctx, t); err != nil {
				fail(err)
			}
		})
	}
	workers.Wait()
	return context.Cause(ctx)
}

func (s *sweep) try(ctx context.Context, t trial) error {
	o, faults, err := s.reach(ctx, besideOthers, t)
	if err != nil {
		return err
	}
	var failure *Failure
	if o.failed() {
		if failure, err = s.confirm(ctx, t, o); err != nil {
			return err
		}
	}
	s.update(func(r *Result) {
		tally := &r.Singles
		if len(faults) > 1 {
			tally = &r.Pairs
		}
		tally.Tried++
		switch {
		case failure != nil:
			failure.order, failure.history = t.order, nil
			r.Failures = append(r.Failures, *failure)
		case len(o.Faults) < len(faults):
			r.Unreached = append(r.Unreached, faults)
		case len(faults) == 1 && s.cfg.Pairs:
			s.keepForPairs(o)
		}
	})
	return nil
}

// reach runs a trial until its faults fire or the command fails. Names may be random, and clients may race.
func (s *sweep) reach(ctx context.Context, c company, t trial) (o *Outcome, faults []Fault, err error) {
	pattern := t.base.history[t.index].Value()
	for range attempts {
		pattern = s.names.loosen(pattern)
		faults = append(slices.Clip(t.base.faults), t.base.history.aim(t.effect, t.index, pattern))
		o, err = s.runInTurn(ctx, c, faults)
		if err != nil || o.failed() || len(o.Faults) == len(faults) {
			break
		}
		if len(o.Faults) > 0 { // The code that recovers may have random names of its own.
			recovery := newNaming(t.base.history)
			recovery.compare(o.history)
			pattern = recovery.loosen(pattern)
		}
	}
	return o, faults, err
}

// company says whether other runs may be under way.
type company int

const (
	besideOthers company = iota
	alone
)

// runInTurn makes a run, and takes it for a clean one if no fault fires.
func (s *sweep) runInTurn(ctx context.Context, c company, faults []Fault) (*Outcome, error) {
	turn, hint := s.turn.RLocker(), "if its runs share a file or a port, give --workers 1"
	if c == alone || s.cfg.Workers == 1 {
		turn, hint = &s.turn, "it is flaky, or an earlier run has left something behind"
	}
	turn.Lock()
	defer turn.Unlock()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	s.update(func(r *Result) { r.Runs++ })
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
func (s *sweep) confirm(ctx context.Context, t trial, first *Outcome) (*Failure, error) {
	c := alone
	if first.TimedOut {
		c = besideOthers
	}
	for range attempts - 1 {
		again, _, err := s.reach(ctx, c, t)
		if err != nil {
			return nil, err
		}
		if again.failed() {
			return &Failure{Outcome: again, Confirmed: true}, nil
		}
	}
	return &Failure{Outcome: first}, nil
}

func (s *sweep) keepForPairs(o *Outcome) {
	hit := o.history.find(o.Faults[0])
	later := len(o.history) - 1 - hit
	s.result.Pairs.Total += later * len(s.cfg.Effects)
	if later > 0 && s.kept < maxKept {
		s.kept += len(o.history)
		s.passed = append(s.passed, &lesson{o.Faults, o.history, hit})
	}
}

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

	"github.com/zksim/zksim/internal/cli/child"
	"github.com/zksim/zksim/internal/server/server"
)

const (
	// firstRunLimit is the default time limit of the first run, which sets that of the others.
	firstRunLimit = 2 * time.Minute
	// pairsUntil is the age at which a sweep starts no more pairs, unless Config.Time is given.
	pairsUntil = time.Minute
	// cleanRepeats is how often the clean run is repeated, to see that it passes again and which names change.
	cleanRepeats = 2
)

// Config says what to sweep.
type Config struct {
	Command   []string
	NewServer func() (Server, error)
	Effects   []server.Effect
	Workers   int
	Timeout   time.Duration // of a run; zero to go by the clean run
	Time      time.Duration // after which no new fault is tried; zero for no limit on single faults
	Pairs     bool
	FailFast  bool
	Progress  func(Result) // called by one goroutine; a slow one misses updates, and holds up no run
}

type sweep struct {
	cfg        Config
	supervisor *child.Supervisor
	findings   *findings
	start      time.Time
	limit      time.Duration // of each run after the first
	names      *naming       // learnt from the runs in which no fault fired
	// turn is held for writing by a run that must be alone, and for reading by the others.
	turn sync.RWMutex
}

// Run sweeps. With an error, the result has what was found before.
func Run(ctx context.Context, cfg Config) (Result, error) {
	s := &sweep{cfg: cfg, supervisor: child.NewSupervisor(), findings: newFindings(cfg), start: time.Now()}
	defer s.supervisor.Close()
	err := s.sweep(ctx)
	return s.findings.finish(), err
}

func (s *sweep) sweep(ctx context.Context) error {
	clean, err := s.learn(ctx)
	if err != nil {
		return err
	}
	if err := s.tryAll(ctx, singles(clean, s.names, s.cfg.Effects), besideOthers, s.singlesAreOver); err != nil {
		return err
	}
	// Load changes how clients race. Alone, as the clean run was, a run may make the request that was missing.
	if err := s.tryAll(ctx, slices.Values(s.findings.unfiredTrials()), alone, s.singlesAreOver); err != nil {
		return err
	}
	if err := s.tryAll(ctx, pairs(s.findings.basesForPairs(), s.cfg.Effects), besideOthers, s.pairsAreOver); err != nil {
		return err
	}
	if s.findings.hasFailure() { // The faults are to blame only if the command still passes without them.
		_, err = s.runInTurn(ctx, alone, nil)
	}
	return err
}

func (s *sweep) singlesAreOver() bool {
	return s.cfg.Time > 0 && time.Since(s.start) > s.cfg.Time || s.cfg.FailFast && s.findings.hasFailure()
}

func (s *sweep) pairsAreOver() bool {
	return time.Since(s.start) > cmp.Or(s.cfg.Time, pairsUntil) || s.findings.hasFailure()
}

// learn makes the clean runs, which have no fault, and returns the requests of the first.
func (s *sweep) learn(ctx context.Context) (history, error) {
	first, err := s.run(ctx, nil, cmp.Or(s.cfg.Timeout, firstRunLimit))
	if err != nil {
		return nil, err
	}
	if reason := whyUnfit(first); reason != "" {
		return nil, &CleanError{reason, first}
	}
	// A sound client may have to wait for a session to expire, and later runs share the machine.
	s.limit = cmp.Or(s.cfg.Timeout, (10*time.Second + 5*first.took + first.longestExpiry).Round(time.Second))
	s.names = newNaming(first.history)
	s.findings.begin(first)
	for range cleanRepeats {
		if _, err := s.runInTurn(ctx, alone, nil); err != nil {
			return nil, err
		}
	}
	return first.history, nil
}

// whyUnfit is empty if a command with this first run can be swept.
func whyUnfit(first *Outcome) string {
	switch {
	case first.TimedOut:
		return fmt.Sprintf("with no fault, the command was %s; --timeout gives it longer", first.Ending())
	case first.failed():
		return "the command fails with no fault: " + first.Ending()
	case first.sessions == 0:
		return "the command never connected; it must use the address in ZKSIM_SERVERS"
	case len(first.history) == 0:
		return "the command connected, but made no request"
	case first.tooLong:
		return fmt.Sprintf("the command makes more than %d requests; sweep a part of it", maxRequests)
	}
	return ""
}

// tryAll starts no trial once isOver, and lets those under way end.
func (s *sweep) tryAll(ctx context.Context, trials iter.Seq[trial], c concurrency, isOver func() bool) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var workers sync.WaitGroup
	busy := make(chan struct{}, s.cfg.Workers)
	if c == alone {
		busy = make(chan struct{}, 1)
	}
	for t := range trials {
		busy <- struct{}{}
		if ctx.Err() != nil || isOver() {
			break
		}
		workers.Go(func() {
			defer func() { <-busy }()
			if err := s.try(ctx, c, t); err != nil {
				fail(err)
			}
		})
	}
	workers.Wait()
	return context.Cause(ctx)
}

package judge

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
)

// Search is the evidence on a search in which no run has failed. That on its shards adds up to that on the whole.
type Search struct {
	Overlaid bool
	Unjudged int             // runs that were cut short
	HasSent  bool            // some run has sent a request
	Reached  map[string]bool // for each condition
	// IsPartial is true if other runs may follow, as after a cancellation. What has not happened yet then proves nothing.
	IsPartial   bool
	SharedLocks []SharedLock
	Timeout     *Timeout // nil unless that has ended it
}

// Goal is a condition, and whether one run has brought it about.
type Goal struct {
	Name    string
	Reached bool
}

// SharedLock is a place at which one process has waited for another, on a lock that outlives a run.
type SharedLock struct {
	Function string // that takes it
	Place    string // the lines that lead there
}

// Add counts a run.
func (s *Search) Add(v Verdict, hasSent bool, goals []Goal) {
	if v.Err == nil && !v.Passed() {
		s.Unjudged++
	}
	s.HasSent = s.HasSent || hasSent
	for _, goal := range goals {
		s.note(goal)
	}
}

func (s *Search) note(goal Goal) {
	if s.Reached == nil {
		s.Reached = make(map[string]bool)
	}
	s.Reached[goal.Name] = s.Reached[goal.Name] || goal.Reached
}

// Merge adds a shard.
func (s *Search) Merge(shard Search) {
	s.Overlaid, s.HasSent, s.IsPartial = s.Overlaid || shard.Overlaid, s.HasSent || shard.HasSent, s.IsPartial || shard.IsPartial
	s.Unjudged += shard.Unjudged
	s.Timeout = cmp.Or(s.Timeout, shard.Timeout)
	s.SharedLocks = append(s.SharedLocks, shard.SharedLocks...)
	for name, reached := range shard.Reached {
		s.note(Goal{name, reached})
	}
}

// Verdict is that on the search.
func (s *Search) Verdict() Verdict {
	if v := s.VerdictOnRuns(); !v.Passed() {
		return v
	}
	switch missed := s.missed(); {
	case !s.HasSent && s.Overlaid:
		return Inconclusive(errNothingSent, "ZooKeeper is at Process.Servers, and on port 2181 of any host. Every other dial was refused.")
	case !s.HasSent:
		return Inconclusive(errNothingSent, "A process must use Process.Client or Process.Dial, if it is not to dial by itself.\n"+MainAdvice)
	case len(missed) > 0 && !s.IsPartial:
		return Inconclusive(fmt.Errorf("%w: %s", ErrNeverReached, strings.Join(missed, ", ")),
			"So the search has not tested what depends on that. It may need more runs, or more faults, or the code cannot get there.")
	}
	return Verdict{concluded: true}
}

// VerdictOnRuns is the part of Verdict that no further run could change.
func (s *Search) VerdictOnRuns() Verdict {
	switch {
	case len(s.SharedLocks) > 0:
		return Inconclusive(errSharedLock, sharedLockAdvice(s.SharedLocks))
	case s.Unjudged > 0:
		return Inconclusive(errors.New("a run was cut short before its checks were made"), "That is a fault in zksim. Please report it, with the seed.")
	case s.Timeout != nil:
		return s.Timeout.verdict()
	}
	return Verdict{concluded: true}
}

var (
	errNothingSent = errors.New("no request reached the server in any run, so the search has tested nothing")
	errSharedLock  = errors.New("one process has waited for another on a package-level lock, which real machines do not share")
)

func (s *Search) missed() (names []string) {
	for _, name := range slices.Sorted(maps.Keys(s.Reached)) {
		if !s.Reached[name] {
			names = append(names, strconv.Quote(name))
		}
	}
	return names
}

// WithSharedLocks is a run's failure, given the shared locks that it has waited on. Those may be its cause.
func WithSharedLocks(failure Verdict, locks []SharedLock) Verdict {
	if len(locks) == 0 {
		return failure
	}
	return failure.Doubted(errSharedLock, sharedLockAdvice(locks))
}

func sharedLockAdvice(locks []SharedLock) string {
	var places, functions []string
	for _, lock := range locks {
		places, functions = append(places, "    "+lock.Place+"\n"), append(functions, strconv.Quote(lock.Function))
	}
	distinct := func(all []string) []string { return slices.Compact(slices.Sorted(slices.Values(all))) }
	return "The lock outlives a run, and is used at:\n" + strings.Join(distinct(places), "") +
		"Here it keeps processes apart, and on real machines it would not. So give each process a lock of its own.\n" +
		"If it guards nothing that matters, as a logger's does not, add the option:\n" +
		"    sim.AcceptLocks(" + strings.Join(distinct(functions), ", ") + ")"
}

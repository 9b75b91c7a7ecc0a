package sim

import (
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/search"
)

var (
	// ErrInconclusive is in a failure that says not that the code is wrong, but that
	// zksim cannot judge it. The report says why, and what to do.
	ErrInconclusive = judge.ErrInconclusive

	// ErrStuck is in the failure of a run where nobody can move, or that spins
	// past the step limit.
	ErrStuck = judge.ErrStuck

	// ErrNondeterministic is in a failure that did not repeat when replayed.
	// The usual causes are state that outlives a run and, without [Main], random
	// numbers, map order, a select with several cases ready, and goroutines that race within a step.
	ErrNondeterministic = judge.ErrNondeterministic

	// ErrNeverReached is in the failure of a search in which a condition of [World.Sometimes] never came true.
	ErrNeverReached = judge.ErrNeverReached

	// ErrStaleToken is in the failure of a replay whose token does not fit the code.
	ErrStaleToken = search.ErrStaleToken
)

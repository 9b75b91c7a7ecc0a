// Package judge owns the verdict, of one run and of a whole search. It is told what
// has happened and when, and says what comes of that, and when to ask it again. It has no
// goroutine, lock or clock.
package judge

import (
	"errors"
	"fmt"
	"strings"
)

// Verdict is what came of a run or a search. The zero value is no pass.
type Verdict struct {
	Err    error
	Advice string // on what to do about Err

	concluded bool // every check has been made
}

// Passed is true only if everything was judged, and nothing was wrong.
func (v Verdict) Passed() bool { return v.concluded && v.Err == nil }

// Why a run or a search does not pass, other than by the scenario's own errors.
var (
	ErrStuck    = errors.New("stuck")
	ErrLivelock = errors.New("a livelock")
	ErrHang     = errors.New("the run hangs")
	ErrLeak     = errors.New("a goroutine was left behind")
	// ErrTestFailed is a failure that package testing has heard of first.
	ErrTestFailed       = errors.New("the test was failed during this run")
	ErrNondeterministic = errors.New("nondeterminism")
	ErrNeverReached     = errors.New("no run reached a condition that some run must")
)

// IsDeadlock is true of a run that is stuck with nobody moving.
func IsDeadlock(err error) bool { return errors.Is(err, ErrStuck) && !errors.Is(err, ErrLivelock) }

// ErrInconclusive is in every error that says not that the code is wrong, but that it cannot be judged.
var ErrInconclusive = errors.New("inconclusive")

// Inconclusive is the verdict on what cannot be judged: why not, and what to do.
func Inconclusive(why error, advice string) Verdict {
	return Verdict{Err: fmt.Errorf("%w: %w", ErrInconclusive, why), Advice: advice}
}

// Doubted is a failure that may not be the fault of the code.
func (v Verdict) Doubted(why error, advice string) Verdict {
	return Verdict{Err: fmt.Errorf("%w (%w: %w)", v.Err, ErrInconclusive, why), Advice: strings.TrimSpace(v.Advice + "\n" + advice)}
}

// MainAdvice is for whatever only the overlay can control.
const MainAdvice = `To simulate whole processes, with their locks and connections, add this line to the package's tests:

    func TestMain(m *testing.M) { sim.Main(m) }`

// Part is a process, a check or some other piece of a scenario.
type Part struct{ Role, Name string }

// The Roles that others tell apart.
const (
	ProcessRole  = "process"
	EventualRole = "eventual check"
)

// Blame says which part of a scenario an error came from.
type Blame struct {
	Part
	Err error
}

func (b *Blame) Error() string { return fmt.Sprintf("%s %s: %v", b.Role, b.Name, b.Err) }

func (b *Blame) Unwrap() error { return b.Err }

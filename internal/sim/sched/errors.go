package sched

import (
	"errors"
	"fmt"

	"github.com/zksim/zksim/internal/sim/goruntime"
)

// Why a run can fail, other than by the scenario's own errors.
var (
	ErrStuck    = errors.New("stuck")
	ErrLivelock = errors.New("a livelock")
	ErrHang     = errors.New("the run hangs")
	// ErrTestFailed is a failure that package testing has heard of first.
	ErrTestFailed = errors.New("the test was failed during this run")

	errUnscheduled = errors.New("a process uses a client from World.Server, whose calls cannot be scheduled; " +
		"use Process.Client or Process.Dial")
	errLeak    = errors.New("a goroutine was left behind")
	errGoexit  = errors.New("its goroutine was ended, as by t.Fatal; return an error instead")
	errNothing = errors.New("the scenario starts no process, so it checks nothing")
)

// MainAdvice is for whatever only the overlay can control.
const MainAdvice = `To simulate whole processes, with their locks and connections, add this line to the package's tests:

    func TestMain(m *testing.M) { sim.Main(m) }`

// Blame says which part of a scenario an error came from.
type Blame struct {
	Role, Name string
	Err        error
}

// The Roles that others tell apart.
const (
	ProcessRole   = "process"
	InvariantRole = "invariant"
	EventualRole  = "eventual check"
)

func (b *Blame) Error() string { return fmt.Sprintf("%s %s: %v", b.Role, b.Name, b.Err) }

func (b *Blame) Unwrap() error { return b.Err }

// PanicError is a panic in the scenario's code.
type PanicError struct {
	value  any
	Frames []goruntime.Frame
}

func (e *PanicError) Error() string { return fmt.Sprintf("panic: %v", e.value) }

func (e *PanicError) Unwrap() error {
	err, _ := e.value.(error)
	return err
}

// guard runs a user's function, and tells done how it ended, however it did.
func guard(f func() error, done func(error)) {
	err := errGoexit
	defer func() {
		if value := recover(); value != nil {
			err = &PanicError{value, goruntime.FramesOf(goruntime.Callers())}
		}
		done(err)
	}()
	err = f()
}

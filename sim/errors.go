package sim

import (
	"errors"
	"fmt"
	"regexp"
	"runtime/debug"
	"slices"
)

var (
	// ErrStuck is in the failure of a run where nobody can move, or that spins
	// past the step limit.
	ErrStuck = errors.New("stuck")

	// ErrNondeterministic is in a failure that did not repeat when replayed.
	// The usual causes are state that outlives a run, random numbers, map order,
	// a select with several cases ready, and goroutines that race within a step.
	ErrNondeterministic = errors.New("nondeterminism")

	// ErrStaleToken is in the failure of a replay whose token does not fit the code.
	ErrStaleToken = errors.New("the token no longer fits")

	errLivelock = errors.New("a livelock")
	errLeak     = errors.New("a goroutine was left behind")
	errHang     = errors.New("the run hangs")
	errGoexit   = errors.New("its goroutine was ended, as by t.Fatal; return an error instead")
	errNothing  = errors.New("the scenario starts no process, so it checks nothing")
)

// blame says which part of a scenario an error came from.
type blame struct {
	role, name string
	err        error
}

func (b *blame) Error() string { return fmt.Sprintf("%s %s: %v", b.role, b.name, b.err) }

func (b *blame) Unwrap() error { return b.err }

type panicError struct {
	value any
	stack string
}

func (e *panicError) Error() string { return fmt.Sprintf("panic: %v", e.value) }

func (e *panicError) Unwrap() error {
	err, _ := e.value.(error)
	return err
}

// guard runs a user's function, and tells done how it ended, however it did.
func guard(f func() error, done func(error)) {
	err := errGoexit
	defer func() {
		if value := recover(); value != nil {
			err = &panicError{value, string(debug.Stack())}
		}
		done(err)
	}()
	err = f()
}

var (
	wordPattern   = regexp.MustCompile(`[\pL\pN_]+`)
	numberPattern = regexp.MustCompile(`\pN`)
)

// signature is equal for failures that are the same but for numbers, and for
// which process played which part.
func signature(err error, names []string) string {
	if err == nil {
		return ""
	}
	text := err.Error()
	if b, ok := errors.AsType[*blame](err); ok && b.role == "process" {
		text = b.err.Error()
	} else if ok {
		text = b.role + " " + b.err.Error()
	}
	return wordPattern.ReplaceAllStringFunc(text, func(word string) string {
		if numberPattern.MatchString(word) || slices.Contains(names, word) {
			return "?"
		}
		return word
	})
}

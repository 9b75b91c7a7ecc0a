package machine

import (
	"errors"
	"fmt"

	"github.com/zksim/zksim/internal/sim/goruntime"
)

var errGoexit = errors.New("its goroutine was ended, as by t.Fatal; return an error instead")

// PanicError is a panic in the scenario's code, or the death of a program.
type PanicError struct {
	text   string
	cause  error
	Frames []goruntime.Frame
}

func newPanicError(value any) *PanicError {
	cause, _ := value.(error)
	return &PanicError{fmt.Sprintf("panic: %v", value), cause, goruntime.FramesOf(goruntime.Callers())}
}

func (e *PanicError) Error() string { return e.text }

func (e *PanicError) Unwrap() error { return e.cause }

// guard runs a user's function, and tells done how it ended, however it did.
func guard(f func() error, done func(error)) {
	err := errGoexit
	defer func() {
		if value := recover(); value != nil {
			err = newPanicError(value)
		}
		done(err)
	}()
	err = f()
}

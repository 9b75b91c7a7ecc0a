package machine

import (
	"errors"
	"fmt"

	"github.com/zksim/zksim/internal/sim/goruntime"
)

var errGoexit = errors.New("its goroutine was ended, as by t.Fatal; return an error instead")

// PanicError is a panic in the scenario's code.
type PanicError struct {
	value  any
	Frames []goruntime.Frame
}

func newPanicError(value any) *PanicError {
	return &PanicError{value, goruntime.FramesOf(goruntime.Callers())}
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
			err = newPanicError(value)
		}
		done(err)
	}()
	err = f()
}

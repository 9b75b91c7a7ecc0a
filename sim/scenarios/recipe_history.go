package scenarios

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"

	"github.com/anishathalye/porcupine"

	"github.com/zksim/zksim/recipes"
)

// effect is a finished call as a model of state S sees it: it returns the next
// state, and whether the call's result fits this one.
type effect[S comparable] func(S) (S, bool)

// history is the calls of one run, to be checked for linearizability.
type history[S comparable] struct {
	mu    sync.Mutex // The end of a failed run wakes all processes at once.
	clock int64
	calls []porcupine.Operation
}

// begin returns the time at which a call starts.
func (h *history[S]) begin() int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.clock++
	return h.clock
}

// end records a call that has returned err. One that failed had no effect. One
// of unknown outcome never returns, so it may come after all else and go unseen.
func (h *history[S]) end(began int64, what string, err error, apply effect[S]) {
	ended := h.begin()
	if errors.Is(err, recipes.ErrOutcomeUnknown) {
		ended, what = math.MaxInt64, "perhaps "+what
	} else if err != nil {
		return
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls = append(h.calls, porcupine.Operation{Input: apply, Output: what, Call: began, Return: ended})
}

// during records a call, even one that a crash cuts short. describe is told how it ended.
func (h *history[S]) during(call func() error, describe func(err error) (string, effect[S])) (err error) {
	began := h.begin()
	err = recipes.ErrOutcomeUnknown
	defer func() {
		what, apply := describe(err)
		h.end(began, what, err, apply)
	}()
	return call()
}

// check fails unless the calls can be put in one order that fits the model.
func (h *history[S]) check() error {
	if porcupine.CheckOperations(porcupine.Model{
		Init: func() any { return *new(S) },
		Step: func(state, input, _ any) (bool, any) {
			next, fits := input.(effect[S])(state.(S))
			return fits, next
		},
	}, h.calls) {
		return nil
	}
	var calls []string
	for _, call := range h.calls {
		calls = append(calls, call.Output.(string))
	}
	return fmt.Errorf("no order explains these calls: %s", strings.Join(calls, "; "))
}

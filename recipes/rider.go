package recipes

import (
	"errors"
	"slices"
)

// A rider is an operation that is added to another's multi, to save a write.

// riderError is for a multi that was refused only because of a rider.
type riderError struct {
	op    any
	index int // among the riders
	err   error
}

func (e *riderError) Error() string { return e.err.Error() }

func multiWithRiders(l link, ops, riders []any) error {
	all := slices.Concat(ops, riders)
	results, err := l.Multi(all...)
	if i := slices.Index(riders, failedOp(all, results)); err != nil && i >= 0 {
		return &riderError{riders[i], i, err}
	}
	return err
}

// multiWithOptional applies ops, and with them the riders unless those are refused.
func multiWithOptional(l link, ops, riders []any) error {
	err := multiWithRiders(l, ops, riders)
	if _, riderFailed := errors.AsType[*riderError](err); riderFailed {
		_, err = l.Multi(ops...)
	}
	return err
}

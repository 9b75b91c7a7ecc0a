package testing

import (
	zksim "internal/synctest"
	"unsafe"
)

// These methods are goruntime.Overlay. A program finds the overlay by them.

func (*T) ZksimBegin(hooks any, panicked func(any)) unsafe.Pointer {
	return zksim.Begin(hooks, panicked)
}

func (*T) ZksimNewOwner(hooks any, panicked func(any)) unsafe.Pointer {
	return zksim.NewOwner(hooks, panicked)
}

func (*T) ZksimOwner() unsafe.Pointer                   { return zksim.Owner() }
func (*T) ZksimJoin(owner unsafe.Pointer)               { zksim.Join(owner) }
func (*T) ZksimKill(owner unsafe.Pointer) bool          { return zksim.Kill(owner) }
func (*T) ZksimFreeze(owner unsafe.Pointer)             { zksim.Freeze(owner) }
func (*T) ZksimGoroutines(owner unsafe.Pointer) []int64 { return zksim.Goroutines(owner) }
func (*T) ZksimSeed(seed uint64)                        { zksim.Seed(seed) }
func (*T) ZksimNextTimer() int64                        { return zksim.NextTimer() }

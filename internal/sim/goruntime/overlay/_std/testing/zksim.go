package testing

import (
	zksim "internal/synctest"
	"syscall"
	"unsafe"
)

// These methods are goruntime.Overlay. A program finds the overlay by them.

func (*T) ZksimBegin(hooks any, panicked func(any)) unsafe.Pointer {
	return zksim.Begin(hooks, panicked)
}

func (*T) ZksimNewOwner(hooks any, panicked func(any)) unsafe.Pointer {
	return zksim.NewOwner(hooks, panicked)
}

func (*T) ZksimContentions(yield func(lock unsafe.Pointer, outside bool, stack [24]uintptr)) {
	zksim.Contentions(yield)
}

func (*T) ZksimReleaseFiles(owner unsafe.Pointer, crashed bool) {
	syscall.ZksimReleaseFiles(owner, crashed)
}

func (*T) ZksimOwner() unsafe.Pointer                       { return zksim.Owner() }
func (*T) ZksimJoin(owner unsafe.Pointer)                   { zksim.Join(owner) }
func (*T) ZksimKill(owner unsafe.Pointer) bool              { return zksim.Kill(owner) }
func (*T) ZksimFreeze(owner unsafe.Pointer)                 { zksim.Freeze(owner) }
func (*T) ZksimGoroutines(owner unsafe.Pointer) []int64     { return zksim.Goroutines(owner) }
func (*T) ZksimSeed(seed uint64)                            { zksim.Seed(seed) }
func (*T) ZksimNextTimer() int64                            { return zksim.NextTimer() }
func (*T) ZksimLastTimer(within int64) (int64, int)         { return zksim.LastTimer(within) }
func (*T) ZksimCrash(owner unsafe.Pointer)                  { zksim.Crash(owner) }
func (*T) ZksimSkip(span int64) bool                        { return zksim.Skip(span) }
func (*T) ZksimUseMonotonicClock()                          { zksim.UseMonotonicClock() }
func (*T) ZksimSetClock(owner unsafe.Pointer, ahead int64)  { zksim.SetClock(owner, ahead) }
func (*T) ZksimSetPaused(owner unsafe.Pointer, paused bool) { zksim.SetPaused(owner, paused) }
func (*T) ZksimIsPaused(owner unsafe.Pointer) bool          { return zksim.IsPaused(owner) }

func (*T) ZksimWatchPoints(owner unsafe.Pointer, all, contested bool) {
	zksim.WatchPoints(owner, all, contested)
}

func (*T) ZksimUnowned(f func()) { zksim.Unowned(f) }

func (*T) ZksimRunsPrograms() { zksim.RunsPrograms() }

func (*T) ZksimEndCheck() (blocked, holderIsPaused bool) { return zksim.EndCheck() }

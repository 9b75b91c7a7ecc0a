package synctest

import "unsafe"

// This file is the way from Go's other packages to the runtime's part of the
// overlay, which describes these functions.

//go:linkname Begin
func Begin(hooks any, panicked func(any)) (world unsafe.Pointer)

//go:linkname NewOwner
func NewOwner(hooks any, panicked func(any)) unsafe.Pointer

//go:linkname Owner
func Owner() unsafe.Pointer

//go:linkname Hooks
func Hooks() any

//go:linkname Join
func Join(owner unsafe.Pointer) (alive bool)

//go:linkname Unowned
func Unowned(f func())

//go:linkname IsDead
func IsDead(owner unsafe.Pointer) bool

//go:linkname Kill
func Kill(owner unsafe.Pointer) (left bool)

//go:linkname Crash
func Crash(owner unsafe.Pointer)

//go:linkname HasCrashed
func HasCrashed() bool

//go:linkname Recovered
func Recovered(value any)

//go:linkname LeaveIfDead
func LeaveIfDead()

//go:linkname Freeze
func Freeze(owner unsafe.Pointer)

//go:linkname Goroutines
func Goroutines(owner unsafe.Pointer) []int64

//go:linkname Seed
func Seed(seed uint64)

//go:linkname Random
func Random(bytes []byte)

//go:linkname NextTimer
func NextTimer() int64

//go:linkname LastTimer
func LastTimer(within int64) (last int64, fired int)

//go:linkname Skip
func Skip(span int64) bool

//go:linkname UseMonotonicClock
func UseMonotonicClock()

//go:linkname SetClock
func SetClock(owner unsafe.Pointer, ahead int64)

//go:linkname Point
func Point()

//go:linkname WatchPoints
func WatchPoints(owner unsafe.Pointer, all, contested bool)

//go:linkname SetPaused
func SetPaused(owner unsafe.Pointer, paused bool)

//go:linkname IsPaused
func IsPaused(owner unsafe.Pointer) bool

// LockKind is one way to hold a lock.
type LockKind struct {
	Try           func(lock unsafe.Pointer) bool
	Wait, Recover func(lock unsafe.Pointer)
	Unfair        bool // a newcomer may pass those who wait
}

//go:linkname Lock
func Lock(lock unsafe.Pointer, kind *LockKind) (locked bool)

//go:linkname Locked
func Locked(lock unsafe.Pointer, kind *LockKind)

//go:linkname Unlocks
func Unlocks(lock unsafe.Pointer) bool

//go:linkname EndCheck
func EndCheck() (blocked, holderIsPaused bool)

//go:linkname Contends
func Contends(lock unsafe.Pointer)

//go:linkname Contentions
func Contentions(yield func(lock unsafe.Pointer, outside bool, stack [24]uintptr))

//go:linkname AwaitGroup
func AwaitGroup(group unsafe.Pointer)

//go:linkname GroupIsDone
func GroupIsDone(group unsafe.Pointer)

// Owned reports whether the caller is part of a simulation.
func Owned() bool { return Owner() != nil }

// Bind has f run as part of the caller's process, or not at all once that has ended.
// Outside the run f still runs, since a pooled timer may have been reset there.
func Bind(f func()) func() {
	owner := Owner()
	if owner == nil {
		return f
	}
	return func() {
		if Join(owner) {
			f()
		}
	}
}

// BindForLife is Bind, but f never outlives the process, as when a test's context ends.
func BindForLife(f func()) func() {
	owner := Owner()
	if owner == nil {
		return f
	}
	return func() {
		if !IsDead(owner) && Join(owner) {
			f()
		}
	}
}

// Host is the part of goruntime.Hooks that needs no other package's types.
type Host interface {
	Exit(code int)
	Hostname() string
	Print(text string)
	TestLog(text string)
	TestFail()
	TestCleanup(f func())
}

// OwnHost is nil outside a simulation.
func OwnHost() Host {
	host, _ := Hooks().(Host)
	return host
}

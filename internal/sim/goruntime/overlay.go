package goruntime

import (
	"context"
	"net"
	"net/netip"
	"sync"
	"testing"
	"unsafe"
)

// Owner stands for goroutines that live and die together.
type Owner = unsafe.Pointer

// Overlay is the methods that package overlay adds to *testing.T. All but
// ZksimBegin and ZksimFreeze are for the goroutines of a simulation.
type Overlay interface {
	// ZksimBegin makes the caller's bubble a simulation, and returns the caller's
	// owner. The bubble's other goroutines must be blocked. hooks is a [Hooks].
	ZksimBegin(hooks any, panicked func(value any)) Owner
	// ZksimNewOwner is for a process, whose hooks are a [Process] too.
	ZksimNewOwner(hooks any, panicked func(value any)) Owner
	// ZksimOwner is the caller's. The goroutines that it starts have the same.
	ZksimOwner() Owner
	ZksimJoin(Owner)
	// ZksimUnowned runs f as if outside the simulation, which stands still meanwhile. A lock may then be freed by another's goroutine.
	ZksimUnowned(f func())
	// ZksimKill has goroutines leave by Goexit, once the caller blocks. Their
	// deferred calls may wait again, so call it until it reports that none was left.
	ZksimKill(Owner) (left bool)
	// ZksimCrash has an owner's system calls fail, but for those that only read.
	ZksimCrash(Owner)
	// ZksimReleaseFiles frees the locks on the files that an owner has opened, and closes them if it has crashed.
	ZksimReleaseFiles(owner Owner, crashed bool)
	// ZksimSetPaused holds back all of an owner's goroutines, or ends that. A pause
	// also ends when another process wants a lock that the owner has.
	ZksimSetPaused(owner Owner, paused bool)
	ZksimIsPaused(Owner) bool
	// ZksimWatchPoints has [Process.Point] called at all of an owner's points, or at those where another of its goroutines could run.
	ZksimWatchPoints(owner Owner, all, contested bool)
	// ZksimFreeze stops an owner's whole simulation for good.
	ZksimFreeze(Owner)
	ZksimGoroutines(Owner) (ids []int64)
	// ZksimSeed fixes random numbers, and the order of select, maps, timers and goroutines.
	ZksimSeed(seed uint64)
	// ZksimNextTimer is the nanoseconds until a timer of the bubble may fire, at least 1.
	ZksimNextTimer() int64
	// ZksimLastTimer is those until the last timer of ten seconds or more that fires within a time. That is negative
	// if it has fired. It also counts all the timers that have, and sets each [TimerSite]'s Left.
	ZksimLastTimer(within int64) (last int64, fired int)
	// ZksimEndCheck follows a check. The simulation's first goroutine does not wait for a
	// process's lock, but panics. If it has, the locks that it took in the check are freed.
	ZksimEndCheck() (blocked, holderIsPaused bool)
	// ZksimSkip moves the time on by so many nanoseconds, unless a timer may be in the way.
	ZksimSkip(span int64) bool
	// ZksimUseMonotonicClock gives the times in the caller's bubble a monotonic reading, as real ones have.
	ZksimUseMonotonicClock()
	// ZksimSetClock sets how far ahead an owner's wall clock is.
	ZksimSetClock(owner Owner, ahead int64)
	// ZksimRunsPrograms says that the test does. go test then caches no result.
	ZksimRunsPrograms()
	// ZksimContentions yields the fields of each [Contention] so far.
	ZksimContentions(yield func(lock unsafe.Pointer, outside bool, stack Stack))
}

// Contention is a lock that has kept one process waiting for another.
type Contention struct {
	Lock    unsafe.Pointer
	Outside bool // it is known not to be the run's own
	Stack   Stack
}

// Stack is the innermost calls, and then zeros.
type Stack = [24]uintptr

// Hooks are what the standard library calls, for a goroutine that has an owner,
// in place of the operating system and of the test.
type Hooks interface {
	Exit(code int) // It must not return.
	Hostname() string
	Print(text string)
	// Variables holds the owner's own copies of package variables.
	Variables() *sync.Map

	TestLog(text string)
	TestFail()
	TestCleanup(f func())
	TestContext() context.Context

	Lookup(name string) netip.Addr
	Dial(ctx context.Context, to netip.AddrPort) (net.Conn, error)
	Listen(on netip.AddrPort) (net.Listener, error)
}

// Process is what the runtime asks of a process. Nothing that these methods do is a point.
type Process interface {
	// Point is called at an operation on a lock, a channel or a file. It says whether the
	// goroutine is to give way to the process's others, or the whole process is to be paused.
	// It must not keep the return addresses.
	Point(hasRival bool, returns []uintptr) (switches, pauses bool)
	// TimerSet is told of a timer of ten seconds or more. It may return nil.
	TimerSet(span int64) *TimerSite
}

// TimerSite is what has become of the timers that were set at one place.
type TimerSite = struct {
	Fired bool
	Left  int64 // of one that is running
}

// OverlayOf is nil unless the program was built with the overlay.
func OverlayOf(t *testing.T) Overlay {
	overlay, _ := any(t).(Overlay)
	return overlay
}

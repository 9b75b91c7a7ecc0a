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
	ZksimNewOwner(hooks any, panicked func(value any)) Owner
	// ZksimOwner is the caller's. The goroutines that it starts have the same.
	ZksimOwner() Owner
	ZksimJoin(Owner)
	// ZksimKill has goroutines leave by Goexit, once the caller blocks. Their
	// deferred calls may wait again, so call it until it reports that none was left.
	ZksimKill(Owner) (left bool)
	// ZksimCrash has an owner's system calls fail, but for those that only read.
	ZksimCrash(Owner)
	// ZksimReleaseFiles frees the locks on the files that an owner has opened, and closes them if it has crashed.
	ZksimReleaseFiles(owner Owner, crashed bool)
	// ZksimFreeze stops an owner's whole simulation for good.
	ZksimFreeze(Owner)
	ZksimGoroutines(Owner) (ids []int64)
	// ZksimSeed fixes random numbers, and the order of select, maps, timers and goroutines.
	ZksimSeed(seed uint64)
	// ZksimNextTimer is the nanoseconds until a timer of the bubble may fire, at least 1.
	ZksimNextTimer() int64
	// ZksimLastTimer is those until the last one that fires within a time, or 0.
	ZksimLastTimer(within int64) int64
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

	Lookup(name string) netip.Addr
	Dial(ctx context.Context, to netip.AddrPort) (net.Conn, error)
	Listen(on netip.AddrPort) (net.Listener, error)
}

// WouldBlock is the panic of the simulation's first goroutine, when it needs a lock that another owner holds.
type WouldBlock interface {
	error
	ZksimWouldBlock()
}

// OverlayOf is nil unless the program was built with the overlay.
func OverlayOf(t *testing.T) Overlay {
	overlay, _ := any(t).(Overlay)
	return overlay
}

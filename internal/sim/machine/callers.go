package machine

import (
	"slices"
	"strings"
	"sync"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/sim/goruntime"
)

// origin is whose code a frame is.
type origin uint8

const (
	fromHook      origin = iota // it leads from an operation to Point
	fromStandard                // Go's own locks are passed over: pools and caches take them at times that no seed decides
	fromSystem                  // an operation on a file, a socket or a logger
	fromSimulator               // it may hold what the scheduler needs
	fromEntry                   // it runs a process
	fromClient                  // go-zookeeper, a fork, or zksim's own client and recipes
	fromUser
)

// caller is what a return address stands for: a frame, and those that it is inlined into.
type caller []struct {
	origin   origin
	function form.Hash
}

// callers has one for each address so far.
var callers sync.Map

func init() { callers.Load(0) } // A map draws a random number at first use, which must not be a run's.

func callerAt(pc uintptr) caller {
	if known, ok := callers.Load(pc); ok {
		return known.(caller)
	}
	frames := goruntime.FramesOf([]uintptr{pc, 1}) // Only with another after it does an address give its outer frames.
	c := make(caller, len(frames))
	for i, f := range frames {
		c[i].origin, c[i].function = originOf(f), form.HashOf(f.Function)
	}
	callers.Store(pc, c)
	return c
}

func originOf(f goruntime.Frame) origin {
	const module, machine = goruntime.Module, goruntime.Module + "internal/sim/machine."
	switch {
	case f.Function == "" || f.IsIn("runtime.", "internal/synctest.", "sync.(*Mutex)", "sync.(*RWMutex)", "sync.(*rlocker)", "sync.zksim"),
		f.IsIn("sync.(*WaitGroup)", "sync.(*Cond)", "sync.(*Map)"),
		f.IsIn("context.") && (strings.HasSuffix(f.Function, ".Err") || f.IsIn("context.WithCancel.func", "context.WithCancelCause.func", "context.WithDeadlineCause.func3")):
		return fromHook
	case f.IsIn("os.", "net.(*conn)", "log.(*Logger).output", "log/slog.(*commonHandler).handle"):
		return fromSystem
	case f.IsIn(module+"sim.(*World).add.func", machine+"guard"):
		return fromEntry
	case f.IsIn(module+"internal/server/", module+"internal/sim/", module+"sim.(*", "context."): // The scheduler ends contexts.
		return fromSimulator
	case f.IsStandard():
		return fromStandard
	case f.IsIn(module+"internal/client/", module+"zkmem/zkclient.", module+"recipes.") || f.IsStockClient():
		return fromClient
	}
	return fromUser
}

// innermost finds the first frame of some origins. With none, it gives fromHook.
func innermost(stack []uintptr, is func(origin) bool) (origin, form.Hash) {
	for _, pc := range stack {
		for _, frame := range callerAt(pc) {
			if is(frame.origin) {
				return frame.origin, frame.function
			}
		}
	}
	return fromHook, 0
}

// placeOf is the function that has reached a point, unless that is to be passed over.
func placeOf(stack []uintptr) (function form.Hash, ok bool) {
	from, function := innermost(stack, func(o origin) bool { return o != fromHook })
	return function, from == fromSystem || from >= fromClient
}

// mayStop is false of a stack that is in the middle of the simulator's own work.
func mayStop(stack []uintptr) bool {
	from, _ := innermost(stack, func(o origin) bool { return o == fromSimulator || o == fromEntry })
	return from != fromSimulator
}

// isUsersOwn is false of a stack that a client library has led to its end.
func isUsersOwn(stack []uintptr) bool {
	from, _ := innermost(stack, func(o origin) bool { return o >= fromClient })
	return from == fromUser
}

// pointsStack is for a report. It begins in the runtime, which has called Point.
func pointsStack() []uintptr {
	stack := goruntime.Callers()
	return stack[max(0, slices.IndexFunc(stack, func(pc uintptr) bool { return callerAt(pc)[0].origin == fromHook })):]
}

package runtime

import (
	"internal/runtime/atomic"
	"unsafe"
)

// zksimRun is a bubble that is a simulation. Its zksimBaton has a lock. Only the
// one goroutine that is running uses the other fields.
type zksimRun struct {
	zksimBaton
	zksimLocks
	buffers   zksimBuffers
	bubble    *synctestBubble
	scheduler *g
	world     *zksimOwner // of the set-up and the checks

	contentions      *zksimContention
	firing           *zksimOwner // of the latest timer to fire
	timersFired      int
	longTimerFiredAt int64

	seed          uint64
	order, values uint64 // the generators of Go's own choices, and of random numbers
}

// zksimOwner is a process: the goroutines that live and die together.
type zksimOwner struct {
	id          uint32 // later owners have higher ones
	run         *zksimRun
	hooks       any
	panicked    func(any)
	first, last *g
	dead        bool
	crashed     bool // and not ended with its run

	process                      zksimProcess // nil for the set-up and the checks
	watchesAll, watchesContested bool         // of its points
	returns                      [48]uintptr  // room for those of a point
	paused                       bool
	held                         gQueue // its goroutines that could run but for the pause
	clockAhead, clockRead        int64
}

// zksimG is added to every goroutine.
type zksimG struct {
	owner         *zksimOwner
	before, after *g // among its owner's

	awaited    unsafe.Pointer // a lock or a WaitGroup
	nextWaiter *g
	parked     bool // for awaited, and not on a semaphore

	awaitedBy uintptr // the bubble that has woken this goroutine outside it
	killed    bool    // it is to leave by Goexit when it wakes
	exits     bool    // it ends by goexit0, as all but a coroutine do

	isNew     bool  // it has yet to run
	inHook    bool  // it has no points meanwhile
	preempted bool  // it gives way to the others of its owner
	isBusy    bool  // it parks, but does not wait for anything
	holds     int32 // locks
	work      int32 // since it last waited
	napped    int64 // likewise
}

var zksimOwners atomic.Uint32

// zksimUsed is set by the first simulation.
var zksimUsed bool

//go:nosplit
func zksimRunOf(gp *g) *zksimRun {
	if gp.bubble == nil {
		return nil
	}
	return gp.bubble.zksim
}

// zksimBegin needs every other goroutine of the bubble to be blocked.
//
//go:linkname zksimBegin internal/synctest.Begin
func zksimBegin(hooks any, panicked func(any)) unsafe.Pointer {
	gp := getg()
	run := &zksimRun{bubble: gp.bubble, scheduler: gp}
	run.taken = true
	run.world = &zksimOwner{id: zksimOwners.Add(1), run: run, hooks: hooks, panicked: panicked}
	run.world.add(gp)
	gp.bubble.zksim, zksimUsed = run, true
	return unsafe.Pointer(run.world)
}

//go:linkname zksimNewOwner internal/synctest.NewOwner
func zksimNewOwner(hooks any, panicked func(any)) unsafe.Pointer {
	return unsafe.Pointer(&zksimOwner{id: zksimOwners.Add(1), run: zksimRunOf(getg()), hooks: hooks, panicked: panicked, process: hooks.(zksimProcess)})
}

//go:linkname zksimOwnerOfCaller internal/synctest.Owner
func zksimOwnerOfCaller() unsafe.Pointer { return unsafe.Pointer(getg().zksim.owner) }

//go:linkname zksimHooks internal/synctest.Hooks
func zksimHooks() any {
	if owner := getg().zksim.owner; owner != nil {
		return owner.hooks
	}
	return nil
}

// zksimJoin gives the caller to an owner, and reports whether that is alive.
//
//go:linkname zksimJoin internal/synctest.Join
func zksimJoin(handle unsafe.Pointer) bool {
	gp, owner := getg(), (*zksimOwner)(handle)
	run := zksimRunOf(gp)
	if run == nil {
		return true
	}
	if owner.run != run { // A timer has outlived its run.
		owner = run.world
	}
	if gp.zksim.owner != nil {
		gp.zksim.owner.remove(gp)
	}
	owner.add(gp)
	if owner.paused {
		zksimRequeue(gp)
	}
	return !owner.dead
}

//go:linkname zksimUnowned internal/synctest.Unowned
func zksimUnowned(f func()) {
	state := &getg().zksim
	owner := state.owner
	state.owner = nil
	defer func() { state.owner = owner }()
	f()
}

//go:linkname zksimGoroutines internal/synctest.Goroutines
func zksimGoroutines(handle unsafe.Pointer) (ids []int64) {
	for gp := (*zksimOwner)(handle).first; gp != nil; gp = gp.zksim.after {
		ids = append(ids, int64(gp.goid))
	}
	return ids
}

func (o *zksimOwner) add(gp *g) {
	gp.zksim.owner, gp.zksim.before, gp.zksim.after = o, o.last, nil
	if o.last == nil {
		o.first = gp
	} else {
		o.last.zksim.after = gp
	}
	o.last = gp
}

func (o *zksimOwner) remove(gp *g) {
	before, after := gp.zksim.before, gp.zksim.after
	if before == nil {
		o.first = after
	} else {
		before.zksim.after = after
	}
	if after == nil {
		o.last = before
	} else {
		after.zksim.before = before
	}
}

func zksimInherit(child, parent *g) {
	if parent.zksim.owner != nil && child.bubble != nil {
		parent.zksim.owner.add(child)
		child.zksim.isNew = true
	}
}

// zksimDestroy is called when a goroutine has ended.
func zksimDestroy(gp *g) {
	state, run := gp.zksim, zksimRunOf(gp)
	if state.owner != nil {
		state.owner.remove(gp)
	}
	zksimOutsiderIsDone(gp)
	gp.zksim = zksimG{}
	if run != nil && gp == run.scheduler && state.owner != nil {
		run.buffers.giveBack()
	}
	if run != nil && state.exits { // A coroutine that ends hands the baton to its caller.
		run.pass()
	}
}

// zksimPanic ends only the caller, and tells its owner. It returns if there is no
// owner, or in a program. unwound says that the caller's deferred calls have run.
func zksimPanic(value any, unwound bool) {
	owner := getg().zksim.owner
	if owner == nil || zksimIsProgram {
		return
	}
	zksimRecovered(value)
	if !unwound {
		Goexit()
	}
	runningPanicDefers.Add(-1)
	goexit1()
}

// zksimRecovered tells the caller's owner of a panic, if it has one that lives.
//
//go:linkname zksimRecovered internal/synctest.Recovered
func zksimRecovered(value any) {
	if owner := getg().zksim.owner; owner != nil && !owner.dead {
		owner.panicked(value)
	}
}

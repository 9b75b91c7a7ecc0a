package runtime

import "unsafe"

// zksimRun is a bubble that is a simulation. Its zksimBaton has a lock. Only the
// one goroutine that is running uses the other fields.
type zksimRun struct {
	zksimBaton
	zksimLocks
	buffers   zksimBuffers
	bubble    *synctestBubble
	scheduler *g
	world     *zksimOwner // of the set-up and the checks

	contentions *zksimContention

	seed          uint64
	order, values uint64 // the generators of Go's own choices, and of random numbers
}

// zksimOwner is a process: the goroutines that live and die together.
type zksimOwner struct {
	run         *zksimRun
	hooks       any
	panicked    func(any)
	first, last *g
	dead        bool
	crashed     bool // and not ended with its run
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
}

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
	run.world = &zksimOwner{run: run, hooks: hooks, panicked: panicked}
	run.world.add(gp)
	gp.bubble.zksim, zksimUsed = run, true
	return unsafe.Pointer(run.world)
}

//go:linkname zksimNewOwner internal/synctest.NewOwner
func zksimNewOwner(hooks any, panicked func(any)) unsafe.Pointer {
	return unsafe.Pointer(&zksimOwner{run: zksimRunOf(getg()), hooks: hooks, panicked: panicked})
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
	return !owner.dead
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
// owner. unwound says that the caller's deferred calls have run.
func zksimPanic(value any, unwound bool) {
	owner := getg().zksim.owner
	if owner == nil {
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

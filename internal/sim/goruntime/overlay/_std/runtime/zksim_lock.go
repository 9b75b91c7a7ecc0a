package runtime

import "unsafe"

// A goroutine that has an owner never waits on a semaphore for another that has
// one. It waits here, where the wait is idle, in order, and can be ended.

// zksimLockKind is internal/synctest.LockKind.
type zksimLockKind struct {
	try           func(unsafe.Pointer) bool
	wait, recover func(unsafe.Pointer)
	unfair        bool
}

// zksimLocks uses linked lists, since the race detector would report a growing slice.
type zksimLocks struct {
	held, spare *zksimHold // newest first
	waiters     *g         // oldest first

	checks  int         // that have ended
	blocker *zksimOwner // that has kept the present one from a lock
}

type zksimHold struct {
	next  *zksimHold
	lock  unsafe.Pointer
	kind  *zksimLockKind
	owner *zksimOwner
	check int // in which the scheduler took it, plus one; or zero

	wasPaused bool // so its owner has kept others waiting through no fault of its own
}

// zksimLock does nothing, and returns false, for a caller with no owner.
//
//go:linkname zksimLock internal/synctest.Lock
func zksimLock(lock unsafe.Pointer, kind *zksimLockKind) (locked bool) {
	gp := getg()
	if gp.zksim.owner == nil {
		return false
	}
	zksimPoint()
	run := gp.zksim.owner.run
	first := run.firstWaiter(lock)
	mayTry := first == nil || first.zksim.owner.paused || kind.unfair && run.coin()
	if !mayTry || !kind.try(lock) {
		run.awaitLock(gp, lock, kind)
	}
	zksimLocked(lock, kind)
	return true
}

// zksimEndCheck reports whether the check that has just ended needed a process's lock. It may have recovered from
// the panic, or left its other locks taken.
//
//go:linkname zksimEndCheck internal/synctest.EndCheck
func zksimEndCheck() (blocked, holderIsPaused bool) {
	run := zksimRunOf(getg())
	blocker := run.blocker
	run.blocker = nil
	run.checks++
	if blocker == nil {
		return false, false
	}
	run.release(run.world, run.checks)
	return true, blocker.paused
}

func (run *zksimRun) awaitLock(gp *g, lock unsafe.Pointer, kind *zksimLockKind) {
	if hold := *run.find(lock, nil); gp == run.scheduler && hold != nil && hold.owner != run.world && hold.owner != gp.zksim.owner {
		run.blocker = hold.owner
		panic(plainError("it needs a mutex that a process holds"))
	}
	run.addWaiter(gp, lock)
	for run.firstWaiter(lock) != gp || !kind.try(lock) {
		zksimContends(lock)
		if run.firstWaiter(lock) == gp && *run.find(lock, nil) == nil {
			kind.wait(lock) // An outsider has it. The baton is kept, so the run stands still.
			break
		}
		zksimPark(gp, waitReasonSyncMutexLock)
	}
	run.removeWaiter(gp)
}

//go:linkname zksimLocked internal/synctest.Locked
func zksimLocked(lock unsafe.Pointer, kind *zksimLockKind) {
	getg().zksim.holds++
	owner := getg().zksim.owner
	run := owner.run
	hold := run.spare
	if hold == nil {
		hold = new(zksimHold)
	}
	run.spare = hold.next
	*hold = zksimHold{run.held, lock, kind, owner, 0, false}
	if getg() == run.scheduler {
		hold.check = run.checks + 1
	}
	run.held = hold
}

// zksimUnlocks reports whether the caller is to go on and unlock. One that was
// killed while it waited for the lock is not.
//
//go:linkname zksimUnlocks internal/synctest.Unlocks
func zksimUnlocks(lock unsafe.Pointer) bool {
	owner := getg().zksim.owner
	if owner == nil {
		return true
	}
	getg().zksim.holds = max(getg().zksim.holds-1, 0) // Another may have taken it.
	run := owner.run
	place := run.find(lock, owner)
	if *place == nil && owner.dead {
		return false
	}
	if *place == nil {
		place = run.find(lock, nil)
	}
	if *place != nil {
		run.forget(place)
	}
	zksimWake(run.firstWaiter(lock))
	return true
}

// find returns the pointer to a hold of lock, or to nil. With no owner, any will do.
func (run *zksimRun) find(lock unsafe.Pointer, owner *zksimOwner) **zksimHold {
	place := &run.held
	for *place != nil && ((*place).lock != lock || owner != nil && (*place).owner != owner) {
		place = &(*place).next
	}
	return place
}

func (run *zksimRun) forget(place **zksimHold) {
	hold := *place
	*place = hold.next
	*hold = zksimHold{next: run.spare}
	run.spare = hold
}

// release frees what a dead owner has left locked, which may be a logger's mutex; or what one check has.
func (run *zksimRun) release(owner *zksimOwner, check int) {
	for place := &run.held; *place != nil; {
		hold := **place
		if hold.owner != owner || check != 0 && hold.check != check {
			place = &(*place).next
			continue
		}
		run.forget(place)
		hold.kind.recover(hold.lock)
		zksimWake(run.firstWaiter(hold.lock))
	}
}

//go:linkname zksimAwaitGroup internal/synctest.AwaitGroup
func zksimAwaitGroup(group unsafe.Pointer) {
	gp := getg()
	run := gp.zksim.owner.run
	run.addWaiter(gp, group)
	zksimPark(gp, waitReasonSyncWaitGroupWait)
}

//go:linkname zksimGroupIsDone internal/synctest.GroupIsDone
func zksimGroupIsDone(group unsafe.Pointer) {
	run := zksimRunOf(getg())
	for run != nil && run.firstWaiter(group) != nil {
		gp := run.firstWaiter(group)
		zksimWake(gp)
		run.removeWaiter(gp)
	}
}

func (run *zksimRun) firstWaiter(awaited unsafe.Pointer) *g {
	gp := run.waiters
	for gp != nil && gp.zksim.awaited != awaited {
		gp = gp.zksim.nextWaiter
	}
	return gp
}

func (run *zksimRun) addWaiter(gp *g, awaited unsafe.Pointer) {
	place := &run.waiters
	for *place != nil {
		place = &(*place).zksim.nextWaiter
	}
	*place, gp.zksim.awaited = gp, awaited
}

// removeWaiter gives the next in line its try: readers go in together.
func (run *zksimRun) removeWaiter(gp *g) {
	place, awaited := &run.waiters, gp.zksim.awaited
	for *place != gp {
		place = &(*place).zksim.nextWaiter
	}
	*place, gp.zksim.nextWaiter, gp.zksim.awaited = gp.zksim.nextWaiter, nil, nil
	zksimWake(run.firstWaiter(awaited))
}

func zksimPark(gp *g, reason waitReason) {
	gp.zksim.parked = true
	gopark(nil, nil, reason, traceBlockSync, 3)
}

// zksimWake does nothing with nil, or with a goroutine that is awake.
func zksimWake(gp *g) {
	if gp != nil && gp.zksim.parked {
		goready(gp, 3) // It cannot run before the caller gives up the baton.
		gp.zksim.parked = false
	}
}

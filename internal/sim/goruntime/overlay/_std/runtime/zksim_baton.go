package runtime

import "unsafe"

// zksimBaton is the right to run, which one goroutine of a simulation has at a time.
// It goes round in an order that follows from the seed. Its holder gives it up only
// for an idle wait, so preemption, the collector and system calls reorder nothing.
type zksimBaton struct {
	lock      mutex // since a goroutine may be woken from outside the bubble
	taken     bool
	frozen    bool
	ready     gQueue
	preempted gQueue // they go on when no other goroutine of the first one's owner can
}

// zksimIdle extends synctest's idle waits to locks, and to channels from outside.
func zksimIdle(gp *g) bool {
	switch gp.waitreason {
	case waitReasonChanReceive, waitReasonChanSend, waitReasonSelect:
		return gp.zksim.owner != nil
	case waitReasonSyncMutexLock, waitReasonSyncWaitGroupWait:
		return gp.zksim.parked
	}
	return gp.waitreason.isIdleInSynctest()
}

// zksimQueues reports whether gp, which could run, now waits for the baton.
func zksimQueues(gp *g) bool {
	run := zksimRunOf(gp)
	if run == nil {
		return false
	}
	inside := getg().bubble == gp.bubble || getg().m.curg != nil && getg().m.curg.bubble == gp.bubble
	lock(&run.lock)
	owner := gp.zksim.owner
	isHeld := owner != nil && owner.paused
	queues := run.taken || isHeld
	switch {
	case isHeld:
		owner.held.pushBack(gp)
	case !queues:
		run.taken, gp.zksim.isNew = true, false
	case gp.zksim.preempted:
		run.preempted.pushBack(gp)
	case inside && !run.ready.empty() && run.coin():
		run.ready.push(gp)
	default:
		run.ready.pushBack(gp)
	}
	gp.zksim.preempted = false
	unlock(&run.lock)
	if isHeld {
		run.countRunning(-1)
	}
	return queues
}

// zksimTake removes an owner's first goroutine from a queue, or returns nil.
func zksimTake(queue *gQueue, owner *zksimOwner) (taken *g) {
	var rest gQueue
	for gp := queue.pop(); gp != nil; gp = queue.pop() {
		if taken == nil && gp.zksim.owner == owner {
			taken = gp
		} else {
			rest.pushBack(gp)
		}
	}
	*queue = rest
	return taken
}

// hasReady reports whether one of an owner's goroutines waits for the baton.
func (run *zksimRun) hasReady(owner *zksimOwner) bool {
	lock(&run.lock)
	gp := run.ready.head.ptr()
	for gp != nil && gp.zksim.owner != owner {
		gp = gp.schedlink.ptr()
	}
	has := gp != nil || !run.preempted.empty()
	unlock(&run.lock)
	return has
}

// takeNext needs the lock.
func (run *zksimRun) takeNext() *g {
	first := run.preempted.head.ptr()
	if first == nil {
		return run.ready.pop()
	}
	if rival := zksimTake(&run.ready, first.zksim.owner); rival != nil {
		return rival
	}
	return run.preempted.pop()
}

// zksimWoken is zksimQueues for a goroutine that had parked.
func zksimWoken(gp *g) bool {
	if gp.bubble == nil {
		zksimAwaitOutsider(gp)
		return false
	}
	return zksimIdle(gp) && zksimQueues(gp)
}

// pass gives the baton to the next goroutine. The caller's processor is about to
// look for work, so no other processor needs waking.
func (run *zksimRun) pass() {
	var next *g
	lock(&run.lock)
	if !run.frozen {
		next = run.takeNext()
		run.taken = next != nil
	}
	unlock(&run.lock)
	if next != nil {
		next.zksim.isNew = false
		runqput(getg().m.p.ptr(), next, true)
	}
}

// zksimParks returns the run whose baton gp is to pass on, or nil.
func zksimParks(gp *g) *zksimRun {
	gp.zksim.isNew = false // A coroutine starts with no turn in the queue.
	if gp.zksim.awaitedBy != 0 && gp.waitreason != waitReasonGCAssistWait {
		zksimOutsiderIsDone(gp)
	}
	if run := zksimRunOf(gp); run != nil && zksimIdle(gp) {
		if !gp.zksim.isBusy {
			gp.zksim.work, gp.zksim.napped = 0, 0
		}
		return run
	}
	return nil
}

// zksimYield is Gosched in a simulation. The runtime's own calls, on behalf of the collector, keep the baton.
//
//go:yeswritebarrierrec
func zksimYield() bool {
	gp := getg()
	if gp.zksim.owner == nil || gp.bubble == nil || sched.disable.user {
		return false
	}
	if zksimMayStop(gp) {
		zksimWork(gp, zksimYieldWork)
	}
	zksimRequeue(gp)
	return true
}

// zksimRequeue gives up the baton, and waits for it again.
func zksimRequeue(gp *g) {
	requeue := func(gp *g, _ unsafe.Pointer) bool {
		ready(gp, 0, true)
		return true
	}
	gp.zksim.isBusy = true
	gopark(requeue, nil, waitReasonSelectNoCases, traceBlockGeneric, 1)
	gp.zksim.isBusy = false
}

// zksimFreeze stops a run for good. It is called from outside.
//
//go:linkname zksimFreeze internal/synctest.Freeze
func zksimFreeze(handle unsafe.Pointer) {
	run := (*zksimOwner)(handle).run
	lock(&run.lock)
	run.taken, run.frozen = true, true
	unlock(&run.lock)
}

package runtime

import "unsafe"

// zksimBaton is the right to run, which one goroutine of a simulation has at a time.
// It goes round in an order that follows from the seed. Its holder gives it up only
// for an idle wait, so preemption, the collector and system calls reorder nothing.
type zksimBaton struct {
	lock   mutex // since a goroutine may be woken from outside the bubble
	taken  bool
	frozen bool
	ready  gQueue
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
	queues := run.taken
	switch {
	case !queues:
		run.taken = true
	case inside && !run.ready.empty() && run.coin():
		run.ready.push(gp)
	default:
		run.ready.pushBack(gp)
	}
	unlock(&run.lock)
	return queues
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
		next = run.ready.pop()
		run.taken = next != nil
	}
	unlock(&run.lock)
	if next != nil {
		runqput(getg().m.p.ptr(), next, true)
	}
}

// zksimParks returns the run whose baton gp is to pass on, or nil.
func zksimParks(gp *g) *zksimRun {
	if gp.zksim.awaitedBy != 0 && gp.waitreason != waitReasonGCAssistWait {
		zksimOutsiderIsDone(gp)
	}
	if run := zksimRunOf(gp); run != nil && zksimIdle(gp) {
		return run
	}
	return nil
}

// zksimYield is Gosched in a simulation. The runtime's own calls, on behalf of the collector, keep the baton.
//
//go:yeswritebarrierrec
func zksimYield() bool {
	if gp := getg(); gp.zksim.owner == nil || gp.bubble == nil || sched.disable.user {
		return false
	}
	requeue := func(gp *g, _ unsafe.Pointer) bool {
		ready(gp, 0, true)
		return true
	}
	gopark(requeue, nil, waitReasonSelectNoCases, traceBlockGeneric, 1)
	return true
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

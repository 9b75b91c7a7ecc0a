package runtime

import "unsafe"

// zksimBaton lets one goroutine of a simulation run at a time, in an order that
// follows from the seed. Its holder gives it up only for a wait that is idle,
// so preemption, the collector and system calls reorder nothing.
type zksimBaton struct {
	lock   mutex // since an outsider may wake a goroutine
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
		zksimInvite(gp)
		return false
	}
	return zksimIdle(gp) && zksimQueues(gp)
}

// pass is called just before the processor looks for work, so no other is woken.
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
	if gp.zksim.host != 0 && gp.waitreason != waitReasonGCAssistWait {
		zksimDismiss(gp)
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

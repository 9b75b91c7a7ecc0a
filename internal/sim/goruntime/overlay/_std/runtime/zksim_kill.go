package runtime

import (
	"internal/abi"
	"internal/stringslite"
	"unsafe"
)

// zksimKill has each of an owner's goroutines, but the caller, leave by Goexit
// from where it waits. They do so once the caller blocks. Their deferred calls
// may wait again, so it is to be called until it reports that none was left.
//
//go:linkname zksimKill internal/synctest.Kill
func zksimKill(handle unsafe.Pointer) (left bool) {
	owner, self := (*zksimOwner)(handle), getg()
	owner.dead = true
	if raceenabled {
		racereleasemerge(self.bubble.raceaddr())
	}
	owner.pause() // That also holds those which are woken and have yet to run.
	for gp := owner.held.head.ptr(); gp != nil; gp = gp.schedlink.ptr() {
		zksimKillHeld(gp)
	}
	owner.resume()
	for gp := owner.first; gp != nil; gp = gp.zksim.after {
		waits := readgstatus(gp)&^_Gscan == _Gwaiting
		if gp == self || waits && gp.waitreason == waitReasonCoroutine { // Only its caller can end a coroutine.
			continue
		}
		left = true
		if waits {
			zksimInterrupt(gp)
		}
	}
	if !left && owner != self.zksim.owner {
		owner.run.release(owner, 0)
	}
	return left
}

// zksimKillHeld is for a goroutine that a pause has kept from going on.
func zksimKillHeld(gp *g) {
	switch {
	case gp.zksim.isNew:
		gp.sched.pc = abi.FuncPCABIInternal(zksimDoNothing)
	case gp.waiting == nil || gp.waiting.c.get() != nil: // One from a sync.Cond leaves by itself.
		gp.zksim.killed = true
	}
}

func zksimDoNothing() {}

func zksimInterrupt(gp *g) {
	switch {
	case gp.zksim.parked:
		gp.zksim.killed = true
		zksimWake(gp)
		return
	case gp.waitreason == waitReasonSyncCondWait:
		// All the waiters wake, since taking one off the list would lose a later signal.
		notifyListNotifyAll((*notifyList)(gp.waiting.elem.get()))
		return
	case gp.waitreason == waitReasonSleep:
		gp.timer.stop()
	case gp.waiting != nil && !zksimClaim(gp):
		return
	}
	gp.zksim.killed = true
	goready(gp, 0)
}

// zksimClaim wins the right to wake gp from its channels, unless an outsider has.
func zksimClaim(gp *g) bool {
	if gp.waiting.isSelect {
		return gp.selectDone.CompareAndSwap(0, 1)
	}
	return zksimDequeue(gp.waiting)
}

func zksimDequeue(s *sudog) (wasQueued bool) {
	c := s.c.get()
	lock(&c.lock)
	queue := &c.recvq
	if c.sendq.first == s || c.sendq.last == s { // In the middle, which queue does not matter.
		queue = &c.sendq
	}
	wasQueued = s.prev != nil || queue.first == s
	queue.dequeueSudoG(s)
	unlock(&c.lock)
	return wasQueued
}

// zksimDie is what a goroutine that was killed does in place of returning from gopark.
func zksimDie(gp *g) {
	gp.zksim.killed = false
	gp.activeStackChans = false // Or else a growing stack would take the channels' locks, of which this holds one at times.
	for s := gp.waiting; s != nil; s = s.waitlink {
		zksimDequeue(s)
		s.elem.set(nil) // It points into the stack. The frame that waited keeps s, and nothing will move the pointer.
		if c := s.c.get(); c.timer != nil {
			unblockTimerChan(c)
		}
	}
	gp.waiting, gp.param = nil, nil
	gp.selectDone.Store(0)
	if gp.zksim.awaited != nil {
		gp.zksim.owner.run.removeWaiter(gp)
	}
	zksimLeaveIfDead()
}

// zksimCrash takes the operating system away from an owner.
//
//go:linkname zksimCrash internal/synctest.Crash
func zksimCrash(handle unsafe.Pointer) { (*zksimOwner)(handle).crashed = true }

//go:linkname zksimHasCrashed internal/synctest.HasCrashed
//go:nosplit
func zksimHasCrashed() bool {
	owner := getg().zksim.owner
	return owner != nil && owner.crashed
}

//go:linkname zksimIsDead internal/synctest.IsDead
func zksimIsDead(handle unsafe.Pointer) bool { return (*zksimOwner)(handle).dead }

//go:linkname zksimLeaveIfDead internal/synctest.LeaveIfDead
func zksimLeaveIfDead() {
	gp := getg()
	if gp.zksim.owner == nil || !gp.zksim.owner.dead {
		return
	}
	if raceenabled {
		raceacquire(gp.bubble.raceaddr())
	}
	Goexit()
}

// zksimRefusesGo is true of a go statement in a dead process, whose deferred
// calls could otherwise restart its workers for ever.
func zksimRefusesGo(fn *funcval) bool {
	owner := getg().zksim.owner
	if owner == nil || !owner.dead || fn == nil {
		return false
	}
	return !stringslite.HasPrefix(funcname(findfunc(fn.fn)), "runtime.")
}

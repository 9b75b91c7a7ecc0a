package runtime

import "unsafe"

// Through package variables and pools, a simulation shares channels and timers
// with the rest of the program. An outsider is a goroutine in no bubble.

// zksimAwaitOutsider keeps a step from ending until an outsider that the step has
// woken, such as a logger's goroutine, waits again.
func zksimAwaitOutsider(outsider *g) {
	waker := getg().m.curg
	if waker == nil || waker.zksim.owner == nil || waker.bubble == nil {
		return
	}
	if outsider.waitreason.isChanWait() || outsider.waitreason == waitReasonSyncCondWait {
		waker.bubble.incActive()
		outsider.zksim.awaitedBy = uintptr(unsafe.Pointer(waker.bubble))
	}
}

func zksimOutsiderIsDone(outsider *g) {
	if bubble := outsider.zksim.awaitedBy; bubble != 0 {
		outsider.zksim.awaitedBy = 0
		(*synctestBubble)(unsafe.Pointer(bubble)).decActive()
	}
}

// zksimForbids reports whether the caller may not use what belongs to a bubble.
func zksimForbids(bubble *synctestBubble) bool {
	own := getg().bubble
	return own != bubble && (bubble == nil || bubble.zksim == nil) && (own == nil || own.zksim == nil)
}

// zksimNeverFires is true of a timer in virtual time, when an outsider waits on it.
func zksimNeverFires(t *timer) bool { return zksimUsed && t.isFake && getg().bubble == nil }

// zksimMoveTimer puts a timer that is being reset on its caller's clock.
func zksimMoveTimer(t *timer) {
	if !zksimUsed {
		return
	}
	bubble := getg().bubble
	t.lock()
	heap, fake := t.ts, t.isFake
	t.unlock()
	if fake == (bubble != nil) && (!fake || heap == nil || heap == &bubble.timers) {
		return
	}
	t.stop()
	if heap != nil {
		heap.lock()
		heap.adjust(0, true)
		heap.unlock()
	}
	t.isFake = bubble != nil
	if t.isChan {
		t.hchan().bubble = bubble
	}
}

package runtime

import "unsafe"

// What a simulation shares with the rest of the program, through package
// variables and pools: goroutines, channels and timers.

// zksimInvite keeps a step from ending until an outsider that it has handed
// work to, such as a logger's goroutine, waits again.
func zksimInvite(guest *g) {
	waker := getg().m.curg
	if waker == nil || waker.zksim.owner == nil || waker.bubble == nil {
		return
	}
	if guest.waitreason.isChanWait() || guest.waitreason == waitReasonSyncCondWait {
		waker.bubble.incActive()
		guest.zksim.host = uintptr(unsafe.Pointer(waker.bubble))
	}
}

func zksimDismiss(guest *g) {
	if host := guest.zksim.host; host != 0 {
		guest.zksim.host = 0
		(*synctestBubble)(unsafe.Pointer(host)).decActive()
	}
}

// zksimForbids reports whether the caller may not use what belongs to a bubble.
func zksimForbids(bubble *synctestBubble) bool {
	own := getg().bubble
	return own != bubble && (bubble == nil || bubble.zksim == nil) && (own == nil || own.zksim == nil)
}

// zksimStranded is true of a simulation's timer in the hands of an outsider. It never fires.
func zksimStranded(t *timer) bool { return zksimUsed && t.isFake && getg().bubble == nil }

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

//go:linkname zksimNextTimer internal/synctest.NextTimer
func zksimNextTimer() int64 {
	bubble := getg().bubble
	if when := bubble.timers.wakeTime(); when != 0 {
		return max(when-bubble.now, 1)
	}
	return maxWhen
}

package runtime

import "unsafe"

// All machines share the bubble's time as their monotonic clock. Each has a wall clock of its own.

// zksimTimer is added to every timer.
type zksimTimer struct {
	owner  *zksimOwner
	isLong bool
	site   *zksimTimerSite
}

// zksimTimerSite is goruntime.TimerSite.
type zksimTimerSite = struct {
	Fired bool
	Left  int64
}

//go:linkname zksimUseMonotonicClock internal/synctest.UseMonotonicClock
func zksimUseMonotonicClock() { getg().bubble.zksimOrigin = getg().bubble.now - 1 }

//go:linkname zksimSetClock internal/synctest.SetClock
func zksimSetClock(handle unsafe.Pointer, ahead int64) {
	owner := (*zksimOwner)(handle)
	owner.clockAhead, owner.clockRead = ahead, 0
}

// zksimNow is time.Now. As on a real machine, no two readings of a wall clock are the same.
func zksimNow(bubble *synctestBubble) (sec int64, nsec int32, mono int64) {
	const readingTakes = 100 // nanoseconds
	gp := getg()
	owner := gp.zksim.owner
	if zksimMayStop(gp) {
		zksimWork(gp, zksimReadingWork)
	} else if owner == nil && bubble.zksim != nil {
		owner = bubble.zksim.firing
	}
	wall := bubble.now
	if owner != nil && owner.process != nil {
		wall = max(wall+owner.clockAhead, owner.clockRead+readingTakes)
		owner.clockRead, owner.clockAhead = wall, wall-bubble.now // It keeps its lead, or a sleep would seem to end early.
	}
	return wall / 1e9, int32(wall % 1e9), bubble.now - bubble.zksimOrigin
}

// zksimSetsTimer precedes the setting of a timer.
func zksimSetsTimer(t *timer, when int64) {
	const longTimer = 10e9
	gp := getg()
	t.zksim = zksimTimer{owner: gp.zksim.owner, isLong: gp.bubble != nil && when-gp.bubble.now >= longTimer && zksimRunOf(gp) != nil && gp != gp.bubble.zksim.scheduler}
	if t.zksim.isLong && zksimMayStop(gp) {
		gp.zksim.inHook = true
		t.zksim.site = gp.zksim.owner.process.TimerSet(when - gp.bubble.now)
		gp.zksim.inHook = false
	}
}

// zksimFires precedes the firing of a timer, which may read its owner's clock.
func zksimFires(t *timer, bubble *synctestBubble) {
	if bubble == nil || bubble.zksim == nil {
		return
	}
	run := bubble.zksim
	run.firing = t.zksim.owner
	if t.zksim.isLong {
		run.longTimerFiredAt = bubble.now
	}
	if t.zksim.isLong || t.zksim.owner != run.world { // The scheduler's own differ with the checks.
		run.timersFired++
	}
	if t.zksim.site != nil {
		t.zksim.site.Fired = true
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

// zksimLastTimer also tells the site of each timer that is running how long it has left.
//
//go:linkname zksimLastTimer internal/synctest.LastTimer
func zksimLastTimer(within int64) (last int64, fired int) {
	bubble := getg().bubble
	last = bubble.zksim.longTimerFiredAt - bubble.now
	bubble.timers.lock()
	for _, entry := range bubble.timers.heap {
		t := entry.timer
		t.lock()
		left, owner := t.when-bubble.now, t.zksim.owner
		if t.zksim.isLong && t.state&timerZombie == 0 && left <= within && (owner == nil || !owner.dead) {
			last = max(last, left)
			if t.zksim.site != nil {
				t.zksim.site.Left = left
			}
		}
		t.unlock()
	}
	bubble.timers.unlock()
	return last, bubble.zksim.timersFired
}

// zksimSkip moves the time on, unless a timer is in the way. Every other goroutine must be blocked.
//
//go:linkname zksimSkip internal/synctest.Skip
func zksimSkip(span int64) bool {
	bubble := getg().bubble
	if zksimNextTimer() <= span {
		return false
	}
	bubble.now += span
	return true
}

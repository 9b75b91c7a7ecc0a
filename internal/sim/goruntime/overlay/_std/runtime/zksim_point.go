package runtime

import "unsafe"

// A point is an operation on a lock, a channel or a file. There a real goroutine can lose its processor.

// zksimProcess is goruntime.Process.
type zksimProcess interface {
	Point(hasRival bool, returns []uintptr) (switches, pauses bool)
	TimerSet(span int64) *zksimTimerSite
}

// zksimWatchPoints says at which points an owner's process is asked what to do:
// at all, or at those where another of its goroutines could run.
//
//go:linkname zksimWatchPoints internal/synctest.WatchPoints
func zksimWatchPoints(handle unsafe.Pointer, all, contested bool) {
	owner := (*zksimOwner)(handle)
	owner.watchesAll, owner.watchesContested = all, contested
}

//go:linkname zksimPoint internal/synctest.Point
func zksimPoint() {
	if gp := getg(); gp.zksim.owner != nil && zksimMayStop(gp) {
		zksimWork(gp, zksimPointWork)
		gp.zksim.owner.reachPoint(gp)
	}
}

// zksimMayStop is true of a living process's goroutine, unless the runtime or a hook is in the middle of something.
func zksimMayStop(gp *g) bool {
	owner := gp.zksim.owner
	return owner != nil && owner.process != nil && !owner.dead && !gp.zksim.inHook &&
		gp.bubble != nil && gp.m.locks == 0 && gp != owner.run.scheduler
}

func (o *zksimOwner) reachPoint(gp *g) {
	hasRival := o.watchesContested && o.run.hasReady(o)
	if !hasRival && !o.watchesAll {
		return
	}
	gp.zksim.inHook = true
	switches, pauses := o.process.Point(hasRival, zksimReturns(gp, o.returns[:]))
	gp.zksim.inHook = false
	if pauses {
		o.pause()
	}
	if switches || pauses {
		gp.zksim.preempted = switches
		zksimRequeue(gp)
	}
}

// zksimReturns is the return addresses on the caller's stack. Frame pointers make that many times as quick.
//
//go:noinline
func zksimReturns(gp *g, room []uintptr) []uintptr {
	if tracefpunwindoff() || gp.m.hasCgoOnStack() {
		return room[:callers(1, room)]
	}
	return room[:fpTracebackPCs(unsafe.Pointer(getfp()), room)]
}

// zksimSetPaused holds all of an owner's goroutines back, those that timers wake too, or ends that.
//
//go:linkname zksimSetPaused internal/synctest.SetPaused
func zksimSetPaused(handle unsafe.Pointer, paused bool) {
	if owner := (*zksimOwner)(handle); paused {
		owner.pause()
	} else {
		owner.resume()
	}
}

//go:linkname zksimIsPaused internal/synctest.IsPaused
func zksimIsPaused(handle unsafe.Pointer) bool { return (*zksimOwner)(handle).paused }

func (o *zksimOwner) pause() {
	run, count := o.run, 0
	lock(&run.lock)
	o.paused = true
	for _, queue := range [...]*gQueue{&run.ready, &run.preempted} {
		for gp := zksimTake(queue, o); gp != nil; gp = zksimTake(queue, o) {
			o.held.pushBack(gp)
			count++
		}
	}
	unlock(&run.lock)
	for hold := run.held; hold != nil; hold = hold.next {
		hold.wasPaused = hold.wasPaused || hold.owner == o
	}
	run.countRunning(-count)
}

// resume is called with the baton.
func (o *zksimOwner) resume() {
	lock(&o.run.lock)
	held := o.held
	o.paused, o.held = false, gQueue{}
	unlock(&o.run.lock)
	for gp := held.pop(); gp != nil; gp = held.pop() {
		if raceenabled { // It follows all that others have done meanwhile, as one does that a step wakes.
			raceacquireg(gp, o.run.bubble.raceaddr())
		}
		o.run.countRunning(1)
		zksimQueues(gp)
	}
}

// countRunning tells the bubble of goroutines that are held. It takes them for idle, so that time can pass.
func (run *zksimRun) countRunning(change int) {
	bubble := run.bubble
	lock(&bubble.mu)
	bubble.running += change
	wake := bubble.maybeWakeLocked()
	unlock(&bubble.mu)
	if wake != nil {
		goready(wake, 0)
	}
}

// Work takes time. A goroutine that gets through so much with no wait sleeps a little, or else one that
// spins would stop the clock. One that reads the clock or yields is likelier to be waiting than working.
const (
	zksimPointWork   = 1
	zksimReadingWork = 20
	zksimYieldWork   = 2000
	zksimLongWork    = 2_000_000
)

func zksimWork(gp *g, amount int32) {
	state, enough := &gp.zksim, int32(zksimLongWork)
	if state.holds > 0 && amount < zksimYieldWork { // If it ever lets go, that is the place for a nap.
		enough *= 2
	}
	state.work += amount
	if state.work < enough {
		return
	}
	const shortest, longest = 100_000, 50_000_000 // nanoseconds
	// The naps grow, so that a long spin costs little. They stay short beside it.
	nap := max(shortest, min(state.napped/8, longest), state.napped/1000)
	nap -= nap % shortest
	state.work, state.napped = enough-1000*min(amount, zksimReadingWork), state.napped+nap
	state.isBusy, state.inHook = true, true
	timeSleep(nap)
	state.isBusy, state.inHook = false, false
}

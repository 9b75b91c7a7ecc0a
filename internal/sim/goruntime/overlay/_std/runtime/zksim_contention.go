package runtime

import "unsafe"

// zksimContention is a lock that has kept one process waiting for another.
type zksimContention struct {
	next    *zksimContention
	lock    unsafe.Pointer
	outside bool // it is known not to be the run's own
	stack   [24]uintptr
}

func (o *zksimOwner) isProcess() bool { return o != nil && o != o.run.world && !o.dead }

func zksimAreRivals(a, b *zksimOwner) bool {
	return a != b && a.isProcess() && b.isProcess() && a.run == b.run
}

// zksimContends follows the caller's failure to take a lock.
//
//go:linkname zksimContends internal/synctest.Contends
func zksimContends(lock unsafe.Pointer) {
	owner := getg().zksim.owner
	if owner == nil {
		return
	}
	for hold := owner.run.held; hold != nil; hold = hold.next {
		switch {
		case hold.lock != lock || !zksimAreRivals(owner, hold.owner):
		case hold.owner.paused: // On real machines nobody would wait for it. A shorter pause is as real.
			hold.owner.resume()
		case !hold.wasPaused:
			owner.run.noteContention(lock, !inheap(uintptr(lock)))
		}
	}
}

// A channel with a buffer can serve as a semaphore, or as a pool.

// zksimUses precedes a send or a receive, other than in a select with several channels.
func zksimUses(c *hchan, sends bool) {
	gp := getg()
	owner := gp.zksim.owner
	if !owner.isProcess() || c == nil || c.dataqsiz == 0 || c.timer != nil || gp.bubble == nil || c.bubble == gp.bubble {
		return
	}
	if mustWait := c.closed == 0 && (sends && full(c) || !sends && c.qcount == 0); !mustWait {
		c.zksimUser = owner.id
	} else if c.zksimUser != owner.id && c.zksimUser > owner.run.world.id {
		owner.run.noteContention(unsafe.Pointer(c), true)
	}
}

// zksimHandsOver precedes the waking of one who waits on a channel.
func zksimHandsOver(c *hchan, waiter *g) {
	gp := getg()
	if c.dataqsiz == 0 || !zksimAreRivals(gp.zksim.owner, waiter.zksim.owner) {
		return
	}
	if outside := c.bubble != gp.bubble; outside || c.elemsize <= 8 { // A later bubble may have the address of c's.
		gp.zksim.owner.run.noteContention(unsafe.Pointer(c), outside)
	}
}

func (run *zksimRun) noteContention(lock unsafe.Pointer, outside bool) {
	found := zksimContention{lock: lock, outside: outside}
	callers(1, found.stack[:])
	place := &run.contentions
	for ; *place != nil; place = &(*place).next {
		if (*place).lock == lock && (*place).stack == found.stack {
			return
		}
	}
	*place = new(zksimContention)
	**place = found
}

//go:linkname zksimContentions internal/synctest.Contentions
func zksimContentions(yield func(lock unsafe.Pointer, outside bool, stack [24]uintptr)) {
	for c := zksimRunOf(getg()).contentions; c != nil; c = c.next {
		yield(c.lock, c.outside, c.stack)
	}
}

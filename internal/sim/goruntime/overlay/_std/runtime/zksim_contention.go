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
		if hold.lock == lock && zksimAreRivals(owner, hold.owner) {
			owner.run.noteContention(lock, !inheap(uintptr(lock)))
			return
		}
	}
}

// zksimHandsOver precedes the waking of one who waits on a channel. With a buffer
// and nothing to say, that is a semaphore.
func zksimHandsOver(c *hchan, waiter *g) {
	gp := getg()
	if zksimAreRivals(gp.zksim.owner, waiter.zksim.owner) && c.dataqsiz > 0 && c.elemsize <= 8 && !c.elemtype.Pointers() {
		gp.zksim.owner.run.noteContention(unsafe.Pointer(c), c.bubble != gp.bubble)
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

package runtime

import _ "unsafe"

// One simulation runs at a time, on one processor.
var zksim struct {
	bubble              *synctestBubble
	seed, order, values uint64
}

//go:linkname zksimSeed testing.zksimSeed
func zksimSeed(seed uint64) {
	zksim.bubble, zksim.seed, zksim.order, zksim.values = getg().bubble, seed, seed, ^seed
}

//go:linkname zksimNextTimer testing.zksimNextTimer
func zksimNextTimer() int64 {
	if when := zksim.bubble.timers.wakeTime(); when != 0 {
		return max(when-zksim.bubble.now, 1)
	}
	return maxWhen
}

//go:nosplit
func zksimOwns(b *synctestBubble) bool { return b != nil && b == zksim.bubble }

//go:nosplit
func zksimNext(state *uint64) uint64 {
	*state += 0x9e3779b97f4a7c15
	x := (*state ^ *state>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func zksimOrder(b *synctestBubble) uint64 {
	if zksimOwns(b) {
		return zksimNext(&zksim.order)
	}
	return uint64(cheaprand())
}

// Making a map draws nothing, so one that is made only once shifts no later choice.
//
//go:linkname zksimMapSeed internal/runtime/maps.zksimMapSeed
func zksimMapSeed() uint64 {
	if zksimOwns(getg().bubble) {
		return zksim.seed
	}
	return rand()
}

func zksimIdle(gp *g) bool {
	return gp.waitreason.isIdleInSynctest() || gp.waitreason.isMutexWait() && zksimOwns(gp.bubble)
}

// A goroutine from outside never jumps the queue, as that would reorder those inside.
func zksimGoesLast(gp *g) bool {
	if zksimOwns(gp.bubble) {
		return zksimNext(&zksim.order)&1 == 0
	}
	return zksim.bubble != nil && !zksim.bubble.done
}

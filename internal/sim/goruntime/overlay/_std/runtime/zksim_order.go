package runtime

import _ "unsafe"

//go:linkname zksimSeed internal/synctest.Seed
func zksimSeed(seed uint64) {
	run := zksimRunOf(getg())
	run.seed, run.order, run.values = seed, seed, ^seed
}

//go:nosplit
func zksimNext(state *uint64) uint64 {
	*state += 0x9e3779b97f4a7c15
	x := (*state ^ *state>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

func (run *zksimRun) coin() bool { return zksimNext(&run.order)&1 == 0 }

func zksimOrder() uint64 {
	if run := zksimRunOf(getg()); run != nil {
		return zksimNext(&run.order)
	}
	return uint64(cheaprand())
}

//go:linkname zksimRandom internal/synctest.Random
func zksimRandom(bytes []byte) {
	for i := range bytes {
		bytes[i] = byte(rand())
	}
}

// Making a map draws nothing, so one that is made only once shifts no later choice.
//
//go:linkname zksimMapSeed internal/runtime/maps.zksimMapSeed
func zksimMapSeed() uint64 {
	if run := zksimRunOf(getg()); run != nil {
		return run.seed
	}
	return zksimOutsideMapSeed
}

// zksimOutsideMapSeed lays out a map that is made outside a run in the same way in every
// process, since a run may range over it. Where a range starts is still drawn.
const zksimOutsideMapSeed = 0x2545f4914f6cdd1d

// zksimTrieSeed is for a sync.Map.
//
//go:linkname zksimTrieSeed internal/sync.zksimTrieSeed
func zksimTrieSeed() uint64 {
	if zksimRunOf(getg()) != nil {
		return rand()
	}
	return zksimOutsideMapSeed
}

// zksimIsMainGoroutine is true in initialisers and TestMain. Their ranges have a fixed
// start, since the order in which one map is filled from another shows in its layout.
func zksimIsMainGoroutine() bool { return getg().goid == 1 }

package goruntime

import (
	"runtime"
	"runtime/debug"
	"testing"
)

func memory() (stats runtime.MemStats) {
	runtime.ReadMemStats(&stats)
	return stats
}

func TestBallastIsUsedAgainUntilItIsCollected(t *testing.T) {
	drop := Ballast(2)
	runtime.GC()
	drop()
	before := memory()
	Ballast(2)()
	if grown := memory().TotalAlloc - before.TotalAlloc; before.HeapAlloc < 2*BallastBlock || grown >= BallastBlock {
		t.Errorf("the heap had %d bytes, and a second ballast took %d more", before.HeapAlloc, grown)
	}
	runtime.GC()
	if left := memory().HeapAlloc; left >= BallastBlock {
		t.Errorf("%d bytes are left", left)
	}
}

// A goroutine that a run has left behind keeps its search alive, and with that the function.
func TestDroppedBallastIsCollectedWhileDropIsKept(t *testing.T) {
	drop := Ballast(2)
	drop()
	runtime.GC()
	if left := memory().HeapAlloc; left >= BallastBlock {
		t.Errorf("%d bytes are left", left)
	}
	runtime.KeepAlive(drop)
}

func TestBallastLeavesRoomUnderAMemoryLimit(t *testing.T) {
	const limit = 4 * BallastBlock
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(limit))
	defer Ballast(4)()
	runtime.GC()
	if used := memory().HeapAlloc; used > limit/2 {
		t.Errorf("the heap has %d bytes, under a limit of %d", used, limit)
	}
}

package goruntime

import (
	"runtime"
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

package goruntime

import (
	"runtime/debug"
	"sync"
	"weak"
)

// BallastBlock is the unit of [Ballast].
const BallastBlock = 32 << 20

// spareBlocks are those that were dropped, and not yet collected. A new one would have to be
// cleared, which takes longer than most searches.
var spareBlocks struct {
	sync.Mutex
	all []weak.Pointer[[BallastBlock]byte]
}

// Ballast puts off the collector by blocks of memory that nothing uses, until drop is called.
// It takes at most a quarter of GOMEMLIMIT, near which the collector would run without a break.
func Ballast(blocks int) (drop func()) {
	blocks = int(min(int64(blocks), debug.SetMemoryLimit(-1)/4/BallastBlock))
	spareBlocks.Lock()
	defer spareBlocks.Unlock()
	var ballast []*[BallastBlock]byte
	for len(ballast) < blocks {
		if len(spareBlocks.all) == 0 {
			ballast = append(ballast, new([BallastBlock]byte))
			continue
		}
		if block := spareBlocks.all[0].Value(); block != nil {
			ballast = append(ballast, block)
		}
		spareBlocks.all = spareBlocks.all[1:]
	}
	return func() {
		spareBlocks.Lock()
		defer spareBlocks.Unlock()
		for _, block := range ballast {
			spareBlocks.all = append(spareBlocks.all, weak.Make(block))
		}
		ballast = nil
	}
}

// GrowStack gives a new goroutine room while that is cheap. Left to grow by
// itself, deep in a call, it would take a tenth of a run's time.
//
//go:noinline
func GrowStack(index int) byte {
	var room [5 << 10]byte
	return room[index]
}

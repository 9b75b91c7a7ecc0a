package goruntime

import (
	"sync"
	"sync/atomic"
)

// The frames of other programs get addresses from the top of the range, so that they can go wherever this one's do.
var (
	foreignAddresses, foreignByAddress sync.Map
	lastForeign                        atomic.Uintptr
)

func init() { // A map draws a random number at first use, which must not be a run's.
	foreignAddresses.Load(0)
	foreignByAddress.Load(0)
}

// AddressOf stands for a frame of another program.
func AddressOf(f Frame) uintptr {
	address, isKnown := foreignAddresses.Load(f)
	if !isKnown {
		next := ^lastForeign.Add(1)
		foreignByAddress.Store(next, f)
		address, _ = foreignAddresses.LoadOrStore(f, next)
	}
	return address.(uintptr)
}

// foreignFrames is nil for a stack of this program.
func foreignFrames(stack []uintptr) (frames []Frame) {
	for _, address := range stack {
		if ^address > lastForeign.Load() {
			break
		}
		f, _ := foreignByAddress.Load(address)
		frames = append(frames, f.(Frame))
	}
	return frames
}

package goruntime

import "testing"

// Overlay is the methods that package overlay adds to *testing.T.
type Overlay interface {
	// ZksimSeed fixes the order of select, maps, timers and goroutines in the caller's bubble.
	ZksimSeed(seed uint64)
	// ZksimNextTimer is the nanoseconds until a timer of the bubble may fire, at least 1.
	ZksimNextTimer() int64
}

// OverlayOf is nil unless the program was built with the overlay.
func OverlayOf(t *testing.T) Overlay {
	overlay, _ := any(t).(Overlay)
	return overlay
}

package goruntime

import "runtime"

// Ballast puts off the collector by memory that is never touched, until drop is called.
func Ballast(bytes int) (drop func()) {
	ballast := make([]byte, bytes)
	return func() { runtime.KeepAlive(ballast) }
}

// GrowStack gives a new goroutine room while that is cheap. Left to grow by
// itself, deep in a call, it would take a tenth of a run's time.
//
//go:noinline
func GrowStack(index int) byte {
	var room [5 << 10]byte
	return room[index]
}

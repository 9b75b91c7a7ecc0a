package testing

import _ "unsafe"

//go:linkname zksimSeed
func zksimSeed(seed uint64)

//go:linkname zksimNextTimer
func zksimNextTimer() int64

// Package sim finds the overlay by these methods.
func (*T) ZksimSeed(seed uint64) { zksimSeed(seed) }
func (*T) ZksimNextTimer() int64 { return zksimNextTimer() }

package maps

import _ "unsafe"

//go:linkname zksimMapSeed
func zksimMapSeed() uint64

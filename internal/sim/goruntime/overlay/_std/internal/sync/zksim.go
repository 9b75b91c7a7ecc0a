package sync

import _ "unsafe"

//go:linkname zksimTrieSeed
func zksimTrieSeed() uint64

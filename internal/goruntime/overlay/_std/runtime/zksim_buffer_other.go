//go:build !linux

package runtime

import "unsafe"

// zksimBuffer has no short cut here: only Linux promises that pages given back are clear.
func zksimBuffer(*_type, int, int) unsafe.Pointer { return nil }

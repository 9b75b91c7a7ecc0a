//go:build unix

package runtime

import "unsafe"

func zksimRead(fd int32, start unsafe.Pointer, size int32) int32 { return read(fd, start, size) }

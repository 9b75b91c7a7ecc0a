//go:build !unix

package runtime

import "unsafe"

func zksimRead(int32, unsafe.Pointer, int32) int32 { return -1 }

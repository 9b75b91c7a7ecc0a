package realzk

import (
	"syscall"
	"time"
	"unsafe"
)

// javaClock reads the clock behind System.nanoTime, whose origin package time hides.
func javaClock() (time.Duration, error) {
	const clockMonotonic = 1
	var now syscall.Timespec
	_, _, errno := syscall.Syscall(syscall.SYS_CLOCK_GETTIME, clockMonotonic, uintptr(unsafe.Pointer(&now)), 0)
	if errno != 0 {
		return 0, errno
	}
	return time.Duration(now.Nano()), nil
}

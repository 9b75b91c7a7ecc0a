//go:build !amd64 && !arm64

package syscall

// Here there are no programs.

//go:nosplit
func zksimSyscall(_, _, _, _, _, _, _ uintptr) (r1, r2 uintptr, err Errno) { return 0, 0, ENOSYS }

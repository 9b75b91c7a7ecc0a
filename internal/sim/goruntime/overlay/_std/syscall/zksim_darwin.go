package syscall

import (
	"internal/abi"
	zksim "internal/synctest"
)

// zksimRefuses is as on Linux, for a call of the C library.
//
//go:nosplit
func zksimRefuses(fn, a2, _ uintptr) bool {
	switch fn {
	case abi.FuncPCABI0(libc_close_trampoline), abi.FuncPCABI0(libc_read_trampoline),
		abi.FuncPCABI0(libc_pread_trampoline), abi.FuncPCABI0(libc_lseek_trampoline):
		return false
	case abi.FuncPCABI0(libc_open_trampoline):
		return a2&(O_ACCMODE|O_CREAT|O_TRUNC) != O_RDONLY && zksim.HasCrashed()
	}
	return zksim.HasCrashed()
}

func zksimUnlock(fd int) { Flock(fd, LOCK_UN) }

func zksimRefusal(fn, _, a3 uintptr) (r1, r2 uintptr, err Errno) {
	if fn == abi.FuncPCABI0(libc_write_trampoline) {
		return a3, 0, 0
	}
	return ^uintptr(0), 0, EPERM
}

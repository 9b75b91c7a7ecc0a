package syscall

import (
	zksim "internal/synctest"
	"runtime"
)

// zksimRefuses precedes a system call. One that has crashed may still read, lest
// its deferred calls spoil what the whole program loads only once, such as the time zone.
// The stack must not move, since the arguments may point into it.
//
//go:nosplit
func zksimRefuses(trap, a1, a3 uintptr) bool {
	switch trap {
	case SYS_CLOSE:
		ZksimCloses(int(a1))
		return false
	case SYS_READ, SYS_PREAD64, SYS_LSEEK, SYS_GETDENTS64, SYS_READLINKAT, SYS_MUNMAP:
		return false
	case SYS_OPENAT:
		return a3&(O_ACCMODE|O_CREAT|O_TRUNC) != O_RDONLY && zksim.HasCrashed()
	}
	return zksim.HasCrashed() && !zksimIsStat(trap)
}

// zksimIsStat goes by numbers, since the names differ with the architecture.
//
//go:nosplit
func zksimIsStat(trap uintptr) bool {
	if runtime.GOARCH == "amd64" {
		return trap == 4 || trap == 5 || trap == 6 || trap == 262 || trap == 332
	}
	return runtime.GOARCH == "arm64" && (trap == 79 || trap == 80 || trap == 291)
}

// zksimReturned follows a system call.
func zksimReturned(trap, result uintptr, err Errno) {
	if trap == SYS_OPENAT && err == 0 && zksim.Owned() {
		ZksimOpened(int(result), nil)
	}
}

func zksimUnlock(fd int) {
	const setOpenFileLock = 37 // F_OFD_SETLK
	Flock(fd, LOCK_UN)
	FcntlFlock(uintptr(fd), setOpenFileLock, &Flock_t{Type: F_UNLCK})
}

// zksimRefusal is what a call that was refused returns. A write seems to succeed, since
// an error would stick to a buffer that the living may share, such as a logger's.
func zksimRefusal(trap, _, a3 uintptr) (r1, r2 uintptr, err Errno) {
	if trap == SYS_WRITE {
		return a3, 0, 0
	}
	return ^uintptr(0), 0, EPERM
}

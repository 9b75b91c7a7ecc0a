//go:build amd64 || arm64

package syscall

import (
	"internal/runtime/syscall/linux"
	"internal/strconv"
	zksim "internal/synctest"
	"runtime"
)

const zksimWorkingDir, zksimNoFollow, zksimRemoveDir = _AT_FDCWD, _AT_SYMLINK_NOFOLLOW, _AT_REMOVEDIR

const zksimLinkFollows = 0x400

//go:nosplit
func zksimSyscall(trap, a1, a2, a3, a4, a5, a6 uintptr) (r1, r2 uintptr, err Errno) {
	var c zksimCall
	c.target, c.args[0], c.args[1], c.args[2], c.args[3], c.args[4], c.args[5] = trap, a1, a2, a3, a4, a5, a6
	c.low, c.high = zksim.StackBounds()
	c.serve()
	return c.r1, c.r2, c.errno
}

// make must not move the stack once it has an argument.
func (c *zksimCall) make() {
	r1, r2, errno := linux.Syscall6(c.target, c.arg(0), c.arg(1), c.arg(2), c.arg(3), c.arg(4), c.arg(5))
	c.r1, c.r2, c.errno = r1, r2, Errno(errno)
}

// zksimPathOf is the real one of an open file. It is not absolute if there is none.
func zksimPathOf(fd int) string {
	zksimIsServing = true
	defer func() { zksimIsServing = false }()
	var path [4096]byte
	size, err := Readlink("/proc/self/fd/"+strconv.Itoa(fd), path[:])
	if err != nil {
		return "?"
	}
	return string(path[:size])
}

func zksimDup(from, to int) error { return Dup3(from, to, O_CLOEXEC) }

func zksimSyncs(int) bool { return false }

func zksimLocks(command int) bool {
	const setOpenFileLock, awaitOpenFileLock = 37, 38
	return command == F_SETLK || command == F_SETLKW || command == setOpenFileLock || command == awaitOpenFileLock
}

// zksimNameOf gives the name that the C library has for the call, or for one that is served alike.
func zksimNameOf(trap uintptr) string {
	for i := range zksimCalls {
		call := &zksimCalls[i]
		if runtime.GOARCH == "amd64" && call.amd64 == int16(trap) || runtime.GOARCH == "arm64" && call.arm64 == int16(trap) {
			return call.name
		}
	}
	return strconv.Itoa(int(trap))
}

const zksimNone = -1

var zksimCalls = [...]struct {
	name         string
	amd64, arm64 int16
}{
	{"read", 0, 63}, {"write", 1, 64}, {"close", 3, 57}, {"fstat", 5, 80}, {"fcntl", 72, 25}, {"lseek", 8, 62},
	{"pread", 17, 67}, {"pwrite", 18, 68}, {"readv", 19, 65}, {"writev", 20, 66}, {"pread", 295, 69}, {"writev", 296, 70},
	{"getdents", 217, 61}, {"fstatfs", 138, 44}, {"ioctl", 16, 29}, {"flock", 73, 32}, {"ftruncate", 77, 46}, {"fallocate", 285, 47},
	{"fsync", 74, 82}, {"fsync", 75, 83}, {"fsync", 277, 84}, {"sync", 162, 81}, {"sync", 306, 267},
	{"fchmod", 91, 52}, {"fchown", 93, 55}, {"fsetxattr", 190, 7}, {"dup", 32, 23}, {"dup2", 33, zksimNone}, {"dup2", 292, 24}, {"pipe", 293, 59},

	{"openat", 257, 56}, {"fstatat", 262, 79}, {"statx", 332, 291}, {"statfs", 137, 43}, {"readlinkat", 267, 78},
	{"faccessat", 269, 48}, {"faccessat", 439, 439}, {"getxattr", 191, 8}, {"lgetxattr", 192, 9}, {"getxattr", 194, 11}, {"setxattr", 188, 5},
	{"mkdirat", 258, 34}, {"unlinkat", 263, 35}, {"symlinkat", 266, 36}, {"linkat", 265, 37}, {"renameat", 264, 38}, {"renameat", 316, 276},
	{"fchmodat", 268, 53}, {"fchmod2at", 452, 452}, {"fchownat", 260, 54}, {"utimensat", 280, 88}, {"truncate", 76, 45}, {"inotify_add_watch", 254, 27},
	{"getcwd", 79, 17}, {"chdir", 80, 49}, {"fchdir", 81, 50},

	{"open", 2, zksimNone}, {"stat", 4, zksimNone}, {"lstat", 6, zksimNone}, {"access", 21, zksimNone}, {"pipe", 22, zksimNone},
	{"rename", 82, zksimNone}, {"mkdir", 83, zksimNone}, {"rmdir", 84, zksimNone}, {"link", 86, zksimNone}, {"unlink", 87, zksimNone},
	{"symlink", 88, zksimNone}, {"readlink", 89, zksimNone}, {"chmod", 90, zksimNone}, {"chown", 92, zksimNone}, {"lchown", 94, zksimNone},
	{"utimes", 235, zksimNone},

	{"mmap", 9, 222}, {"munmap", 11, 215}, {"mmap", 25, 216}, {"mprotect", 10, 226}, {"msync", 26, 227}, {"madvise", 28, 233},
	{"mlock", 149, 228}, {"munlock", 150, 229}, {"mlockall", 151, 230}, {"munlockall", 152, 231},
	{"socket", 41, 198}, {"socketpair", 53, 199}, {"setsockopt", 54, 208}, {"getsockopt", 55, 209},
	{"connect", 42, 203}, {"bind", 49, 200}, {"listen", 50, 201}, {"accept", 43, 202}, {"accept", 288, 242}, {"sendto", 44, 206}, {"sendmsg", 46, 211},
	{"kill", 62, 129}, {"wait4", 61, 260}, {"wait4", 247, 95}, {"setsid", 112, 157}, {"setpgid", 109, 154}, {"setpriority", 141, 140},
	{"setuid", 105, 146}, {"setgid", 106, 144}, {"setreuid", 113, 145}, {"setregid", 114, 143}, {"setgroups", 116, 159}, {"setuid", 117, 147}, {"setgid", 119, 149},
	{"getrlimit", 97, 163}, {"setrlimit", 160, 164}, {"prlimit", 302, 261}, {"getrusage", 98, 165}, {"getgroups", 115, 158},
	{"getpriority", 140, 141}, {"getpgid", 121, 155}, {"getsid", 124, 156}, {"poll", 7, zksimNone}, {"poll", 271, 73}, {"select", 270, 72},

	// uname, sysinfo, times, clock_gettime, clock_getres, sched_getaffinity, capget, getrandom, fadvise and eventfd2.
	{"harmless", 63, 160}, {"harmless", 99, 179}, {"harmless", 100, 153}, {"harmless", 228, 113}, {"harmless", 229, 114},
	{"harmless", 204, 123}, {"harmless", 125, 90}, {"harmless", 318, 278}, {"harmless", 221, 223}, {"harmless", 290, 19},
	// epoll's and inotify's own.
	{"harmless", 291, 20}, {"harmless", 233, 21}, {"harmless", 232, zksimNone}, {"harmless", 281, 22}, {"harmless", 294, 26}, {"harmless", 255, 28},
	// sendfile, splice, copy_file_range, pidfd_open and openat2.
	{"sendfile", 40, 71}, {"optional", 275, 76}, {"optional", 326, 285}, {"optional", 434, 434}, {"optional", 437, 437},
}

//go:build (linux || darwin) && (amd64 || arm64)

package syscall

import (
	zksim "internal/synctest"
	"internal/zksim/agent"
	"internal/zksim/record"
	"unsafe"
)

// zksimCall is a program's system call. Its arguments may point into a stack that has since moved.
type zksimCall struct {
	target    uintptr
	args      [9]uintptr
	count     int
	low, high uintptr  // of the stack, as it was
	paths     [2]*byte // that stand in for the program's own

	r1, r2 uintptr
	errno  Errno
}

// arg is valid until the stack next moves.
//
//go:nosplit
func (c *zksimCall) arg(i int) uintptr {
	if _, high := zksim.StackBounds(); c.low <= c.args[i] && c.args[i] < c.high {
		return c.args[i] + high - c.high
	}
	return c.args[i]
}

//go:nosplit
func (c *zksimCall) pointer(i int) *byte { return (*byte)(unsafe.Pointer(c.arg(i))) }

func (c *zksimCall) descriptor(i int) int { return int(int32(c.args[i])) }

func (c *zksimCall) text(i int) string {
	start, size := c.pointer(i), 0
	for start != nil && *(*byte)(unsafe.Add(unsafe.Pointer(start), size)) != 0 {
		size++
	}
	return string(unsafe.Slice(start, size))
}

func (c *zksimCall) fail(errno Errno) { c.r1, c.errno = ^uintptr(0), errno }

// zksimIsServing lets the calls through that are made on a program's behalf. Nothing may wait meanwhile.
var zksimIsServing bool

// serve makes the call, or another in its place. One that is not known to be harmless is refused.
func (c *zksimCall) serve() {
	if zksimIsServing {
		c.make()
		return
	}
	name := zksimNameOf(c.target)
	if rule, ok := zksimPathRule(name); ok {
		c.serveOnPaths(rule)
		return
	}
	switch fd := c.descriptor(0); name {
	case "read", "readv", "pread", "lseek", "fstat", "fstatfs", "fpathconf", "getdents", "fdopendir", "readdir_r", "closedir",
		"mmap", "munmap", "mprotect", "madvise", "msync", "mlock", "munlock", "pipe", "socket", "socketpair", "getsockopt", "setsockopt",
		"getrlimit", "setrlimit", "getrusage", "getgroups", "getpriority", "getpgid", "getpgrp", "getsid", "umask", "getuid", "geteuid", "getgid", "getegid",
		"issetugid", "getdtablesize", "gettimeofday", "sysctl", "sysconf", "getpwnam_r", "getpwuid_r", "getgrnam_r", "getgrgid_r", "getgrouplist",
		"arc4random_buf", "kqueue", "kevent", "select", "poll", "harmless":
		c.makeAndStir()
	case "write", "pwrite", "writev", "ftruncate", "fallocate":
		c.serveWrite(name, fd)
	case "close":
		c.serveClose(fd)
	case "dup":
		c.make()
		c.noteCopy(zksimOutputs[fd], zksimWritten[fd], int(c.r1))
	case "dup2":
		isOutput, file := zksimOutputs[fd], zksimWritten[fd]
		c.serveClose(c.descriptor(1))
		c.noteCopy(isOutput, file, c.descriptor(1))
	case "fcntl":
		c.serveControl(fd)
	case "fchmod", "fchown", "fchflags", "futimes", "fsetxattr":
		c.serveOnOwnFile(fd)
	case "flock":
		if !zksimIsDirectory(fd) { // Its own copy of one would lack the real entries, and nobody else can want the lock.
			c.serveOnOwnFile(fd)
		}
	case "fsync", "sync", "mlockall", "munlockall", "setsid", "setpgid", "setpriority",
		"setuid", "setgid", "seteuid", "setegid", "setreuid", "setregid", "setgroups": // What a program has written outlasts its crash.
	case "getcwd":
		c.serveWorkingDir()
	case "fchdir":
		_, errno := agent.Resolve(record.Enter, zksimPathOf(fd), "")
		c.settle(errno)
	case "kill":
		c.serveKill(fd, c.descriptor(1))
	case "prlimit":
		c.args[0] = 0 // Its own.
		c.make()
	case "ioctl":
		c.fail(ENOTTY)
	case "wait4":
		c.fail(ECHILD)
	case "sendfile", "optional": // Their callers have other ways.
		c.fail(ENOSYS)
	case "connect", "bind", "listen", "accept", "sendto", "sendmsg":
		agent.Refuse("it cannot call " + name + " by itself: a simulated program has no real sockets, but only those of package net")
		c.fail(EPERM)
	default:
		agent.Refuse("it cannot make the system call " + name + ": it could reach the real machine")
		c.fail(ENOSYS)
	}
}

// settle is for a call that is not made.
func (c *zksimCall) settle(errno int) {
	if errno != 0 {
		c.fail(Errno(errno))
	}
}

func (c *zksimCall) makeAndStir() {
	c.make()
	if c.errno == 0 {
		agent.StirPipes()
	}
}

// zksimWritten names the files that are open for writing.
var zksimWritten = map[int]string{}

// zksimOutputs are the descriptors of standard output and error.
var zksimOutputs = map[int]bool{1: true, 2: true}

// noteCopy follows a call that duplicates a descriptor.
func (c *zksimCall) noteCopy(isOutput bool, file string, fd int) {
	switch {
	case c.errno != 0:
	case isOutput:
		zksimOutputs[fd] = true
	case file != "":
		zksimWritten[fd] = file
	}
}

func zksimIsDirectory(fd int) bool {
	zksimIsServing = true
	defer func() { zksimIsServing = false }()
	var stat Stat_t
	return Fstat(fd, &stat) == nil && stat.Mode&S_IFMT == S_IFDIR
}

func (c *zksimCall) serveWrite(name string, fd int) {
	if name == "write" && zksimOutputs[fd] {
		agent.Print(unsafe.Slice(c.pointer(1), c.args[2]))
		c.r1 = c.args[2]
		return
	}
	if file, ok := zksimWritten[fd]; ok {
		agent.AwaitStep("writes to " + file)
	}
	c.makeAndStir()
}

func (c *zksimCall) serveClose(fd int) {
	if fd == record.FromSimulator || fd == record.ToSimulator {
		c.fail(EBADF)
		return
	}
	delete(zksimWritten, fd)
	delete(zksimOutputs, fd)
	c.makeAndStir()
}

func (c *zksimCall) serveControl(fd int) {
	switch command := c.descriptor(1); {
	case fd == record.FromSimulator || fd == record.ToSimulator:
		c.fail(EBADF)
	case zksimSyncs(command):
	case command == F_DUPFD || command == F_DUPFD_CLOEXEC:
		c.make()
		c.noteCopy(zksimOutputs[fd], zksimWritten[fd], int(c.r1))
	case zksimLocks(command):
		c.serveOnOwnFile(fd)
	default:
		c.make()
	}
}

// serveOnOwnFile first puts the program's own copy in the place of a real file that it has open.
func (c *zksimCall) serveOnOwnFile(fd int) {
	own, errno := agent.Resolve(record.Adopt, zksimPathOf(fd), "")
	if errno == 0 && own != "" {
		errno = zksimReopen(fd, own)
	}
	if c.settle(errno); errno == 0 {
		c.make()
	}
}

func zksimReopen(fd int, path string) (errno int) {
	zksimIsServing = true
	defer func() { zksimIsServing = false }()
	own, err := Open(path, O_RDONLY|O_CLOEXEC, 0)
	if err != nil {
		return int(err.(Errno))
	}
	defer Close(own)
	offset, _ := Seek(fd, 0, 1)
	Seek(own, offset, 0)
	if err := zksimDup(own, fd); err != nil {
		return int(err.(Errno))
	}
	return 0
}

func (c *zksimCall) serveWorkingDir() {
	dir, _ := agent.Resolve(record.WorkingDir, "", "")
	if uintptr(len(dir)) >= c.args[1] {
		c.fail(ERANGE)
		return
	}
	c.r1 = uintptr(copy(unsafe.Slice(c.pointer(0), c.args[1]), dir+"\x00"))
}

// serveKill takes a program for the only one in its process group.
func (c *zksimCall) serveKill(pid, signal int) {
	switch {
	case pid == 0 || pid == agent.PID() || pid == -agent.PID():
		agent.Raise(signal)
	case signal == 0:
		c.fail(ESRCH)
	default:
		agent.Refuse("it cannot send the signal \"" + Signal(signal).String() + "\": a simulated program may signal only itself")
		c.fail(EPERM)
	}
}

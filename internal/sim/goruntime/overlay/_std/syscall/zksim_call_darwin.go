package syscall

import (
	"internal/stringslite"
	zksim "internal/synctest"
	"internal/zksim/agent"
	"unsafe"
)

const zksimWorkingDir, zksimNoFollow, zksimRemoveDir = -2, 0x20, 0x80

//go:nosplit
func zksimSyscall(isRaw bool, fn uintptr, args ...uintptr) (r1, r2 uintptr, err Errno) {
	switch {
	case agent.IsProgram:
		return zksimServe(fn, args)
	case isRaw:
		return rawsyscalln(fn, args...)
	}
	return syscalln(fn, args...)
}

//go:nosplit
func zksimServe(fn uintptr, args []uintptr) (r1, r2 uintptr, err Errno) {
	var c zksimCall
	c.target, c.count = fn, len(args)
	for i := range min(len(args), len(c.args)) {
		c.args[i] = args[i]
	}
	c.low, c.high = zksim.StackBounds()
	c.serve()
	return c.r1, c.r2, c.errno
}

// make must not move the stack once it has an argument.
func (c *zksimCall) make() {
	var args [len(c.args)]uintptr
	for i := range args {
		args[i] = c.arg(i)
	}
	c.r1, c.r2, c.errno = rawsyscalln(c.target, args[:c.count]...)
	if int32(c.r1) != -1 && zksimNameOf(c.target) != "fdopendir" { // Else errno is left from an earlier call.
		c.errno = 0
	}
}

// zksimPathOf is the real one of an open file. It is not absolute if there is none.
func zksimPathOf(fd int) string {
	zksimIsServing = true
	defer func() { zksimIsServing = false }()
	if _, err := fcntlPtr(fd, F_GETPATH, unsafe.Pointer(&zksimPath)); err != nil {
		return "?"
	}
	return string(zksimPath[:clen(zksimPath[:])])
}

var zksimPath [1024]byte

func zksimDup(from, to int) error { return Dup2(from, to) }

func zksimSyncs(command int) bool { return command == F_FULLFSYNC }

func zksimLocks(command int) bool { return command == F_SETLK || command == F_SETLKW }

// zksimNameOf goes by the name of the trampoline, since golang.org/x/sys has its own.
func zksimNameOf(fn uintptr) (name string) {
	zksim.Frames(fn+1, func(function, _ string, _ int) { _, name, _ = stringslite.Cut(function, "libc_") })
	return stringslite.TrimSuffix(stringslite.TrimSuffix(name, "_trampoline"), "64")
}

const zksimLinkFollows = 0x40

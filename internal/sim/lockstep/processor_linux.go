package lockstep

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// processor keeps a child on its parent's. They never run at once, and to wake an idle one costs more than
// most turns. All this is only for speed, so errors are dropped.
type processor struct {
	isKept bool // Several runs that each kept theirs would stick to the same one.
	pid    int
	only   unix.CPUSet
}

// bring precedes the waking of a child.
func (p *processor) bring() {
	if !p.isKept {
		return
	}
	var current uint32
	_, _, _ = unix.RawSyscall(unix.SYS_GETCPU, uintptr(unsafe.Pointer(&current)), 0, 0)
	if p.only.IsSet(int(current)) {
		return
	}
	p.only.Zero()
	p.only.Set(int(current))
	if p.pid != 0 {
		_ = unix.SchedSetaffinity(p.pid, &p.only)
	}
}

// await has the caller wake there from a system call. A child that it starts inherits the processor.
func (p *processor) await(call func()) {
	if !p.isKept {
		call()
		return
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var usual unix.CPUSet
	if unix.SchedGetaffinity(0, &usual) == nil && unix.SchedSetaffinity(0, &p.only) == nil {
		defer func() { _ = unix.SchedSetaffinity(0, &usual) }()
	}
	call()
}

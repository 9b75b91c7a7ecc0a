package runtime

import (
	"internal/abi"
	"internal/runtime/sys"
	"internal/stringslite"
	"unsafe"
)

// A program is a main package that runs as the simulator's child. It has one thread, and its
// whole life is one simulation with one process. Package internal/zksim/agent is its scheduler.

var zksimIsProgram, zksimHasPrograms bool

var zksimProgram struct {
	variable int32  // the index of the one in its environment that makes it a program
	values   uint64 // the generator of random numbers before the agent has started
	print    func(text []byte)
	exit     func(status int)
}

// zksimFindParent is among the first things that the runtime does, and so allocates nothing.
func zksimFindParent() {
	if GOOS != "linux" && GOOS != "darwin" || argv == nil {
		return
	}
	for i := argc + 1; argv_index(argv, i) != nil && !zksimIsProgram; i++ { // qemu reverses their order.
		var seed string
		seed, zksimIsProgram = stringslite.CutPrefix(gostringnocopy(argv_index(argv, i)), "ZKSIM_PROGRAM=")
		zksimProgram.variable, zksimProgram.values = i-argc-1, 0
		for j := range len(seed) {
			zksimProgram.values = zksimProgram.values*31 + uint64(seed[j])
		}
	}
}

// zksimPrepareProgram is the first thing that the main goroutine does.
func zksimPrepareProgram() {
	envs = append(envs[:zksimProgram.variable], envs[zksimProgram.variable+1:]...)
	MemProfileRate, startingStackSize = 0, 16<<10
	systemstack(func() {
		lock(&mheap_.lock)
		gcController.heapMinimum = 64 << 20 // Most lives end before that.
		gcControllerCommit()
		unlock(&mheap_.lock)
	})
}

//go:linkname zksimInProgram internal/synctest.InProgram
func zksimInProgram() bool { return zksimIsProgram }

//go:linkname zksimRunsPrograms internal/synctest.RunsPrograms
func zksimRunsPrograms() { zksimHasPrograms = true }

//go:linkname zksimAnyPrograms internal/synctest.HasPrograms
func zksimAnyPrograms() bool { return zksimHasPrograms }

// zksimBeginProgram puts the caller in a new simulation. scheduler starts when all of that is idle.
//
//go:linkname zksimBeginProgram internal/synctest.BeginProgram
func zksimBeginProgram(scheduler func(), print func([]byte), exit func(int)) {
	const synctestBaseTime = 946684800e9
	gp, pc := getg(), sys.GetCallerPC()
	bubble := &synctestBubble{id: bubbleGen.Add(1), total: 2, running: 1, now: synctestBaseTime}
	systemstack(func() {
		bubble.root = newproc1(*(**funcval)(unsafe.Pointer(&scheduler)), gp, pc, true, waitReasonSynctestRun)
	})
	bubble.root.bubble, gp.bubble = bubble, bubble
	zksimBegin(nil, nil)
	zksimUseMonotonicClock()
	bubble.zksim.scheduler = nil
	zksimProgram.print, zksimProgram.exit = print, exit
}

//go:linkname zksimSetNow internal/synctest.SetNow
func zksimSetNow(now int64) {
	bubble := getg().bubble
	bubble.now = bubble.zksimOrigin + 1 + now
}

// zksimFirstTimer is exact, since a timer that has been stopped must not cost a turn. It also counts those that have fired.
//
//go:linkname zksimFirstTimer internal/synctest.FirstTimer
func zksimFirstTimer() (at, fired int64) {
	bubble := getg().bubble
	timers := &bubble.timers
	if timers.zombies.Load() > 0 || timers.minWhenModified.Load() != 0 {
		systemstack(func() {
			timers.lock()
			timers.adjust(0, true)
			timers.unlock()
		})
	}
	at = maxWhen
	if when := timers.wakeTime(); when != 0 {
		at = when - bubble.zksimOrigin - 1
	}
	return at, int64(bubble.zksim.timersFired)
}

// zksimSettle fires the timers that are due, and waits until every other goroutine does.
//
//go:linkname zksimSettle internal/synctest.Settle
func zksimSettle() {
	gp := getg()
	systemstack(func() {
		gp.m.curg = nil
		gp.bubble.timers.check(gp.bubble.now, gp.bubble)
		gp.m.curg = gp
	})
	gopark(synctestidle_c, nil, waitReasonSynctestRun, traceBlockSynctest, 0)
}

//go:linkname zksimOwnReturns internal/synctest.Returns
func zksimOwnReturns(room []uintptr) []uintptr { return zksimReturns(getg(), room) }

// zksimFrames yields those of a return address, innermost first. It allocates nothing, so that
// a run which is observed has the same addresses as one which is not.
//
//go:linkname zksimFrames internal/synctest.Frames
func zksimFrames(pc uintptr, yield func(function, file string, line int)) {
	f := findfunc(pc - 1)
	if !f.valid() {
		return
	}
	for u, frame := newInlineUnwinder(f, pc-1); frame.valid(); frame = u.next(frame) {
		if source := u.srcFunc(frame); source.funcID != abi.FuncIDWrapper {
			file, line := u.fileLine(frame)
			yield(source.name(), file, line)
		}
	}
}

//go:linkname zksimStackBounds internal/synctest.StackBounds
//go:nosplit
func zksimStackBounds() (low, high uintptr) { return getg().stack.lo, getg().stack.hi }

// zksimEndProgram returns only if this is none.
//
//go:nosplit
func zksimEndProgram(status int) {
	if zksimProgram.exit != nil {
		zksimProgram.exit(status)
	}
}

//go:linkname zksimHalt internal/synctest.Halt
func zksimHalt(status int) { exit(int32(status)) }

// zksimRuntimeSays reports whether the text has gone to the simulator.
//
//go:nosplit
func zksimRuntimeSays(text *byte, size int32) bool {
	if zksimProgram.print == nil || getg() == nil {
		return false
	}
	zksimProgram.print(unsafe.Slice((*byte)(noescape(unsafe.Pointer(text))), size))
	return true
}

// zksimTransfer keeps its processor, since nothing else of the program may run meanwhile. It is negative if it fails.
//
//go:linkname zksimTransfer internal/synctest.Transfer
func zksimTransfer(fd int32, data []byte, writes bool) int {
	const interrupted = -4 // EINTR
	for {
		start, size := noescape(unsafe.Pointer(&data[0])), int32(min(len(data), 1<<30))
		if writes {
			size = write(uintptr(fd), start, size)
		} else {
			size = zksimRead(fd, start, size)
		}
		if size != interrupted {
			return int(size)
		}
	}
}

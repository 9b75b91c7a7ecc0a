package runtime

import (
	"internal/stringslite"
	"unsafe"
)

// go-zookeeper and its forks make two large buffers for a connection, and use a
// few hundred bytes of each. To clear and collect them would take most of a run's
// time. The client reads only what it has written there, and hands out only
// copies, so the buffers of a run that has ended can serve the next as they are.
const (
	zksimBufferSize = 1536 << 10
	zksimMaxBuffers = 64 // for one run; the rest come from the heap
)

type zksimBuffer struct {
	next   *zksimBuffer
	memory unsafe.Pointer // outside the heap
}

// zksimBuffers are those that a run has borrowed.
type zksimBuffers struct {
	first *zksimBuffer
	count int
}

var zksimSpare struct {
	lock  mutex
	first *zksimBuffer
}

// zksimForkPrefixes is goruntime's forkPrefixes.
var zksimForkPrefixes = func() (prefixes []string) {
	if zksimIsProgram { // Its memory is new, and so needs no clearing.
		return nil
	}
	module := &firstmoduledata
	for _, entry := range module.ftab[:len(module.ftab)-1] { // The last only marks the end.
		name := funcname(funcInfo{(*_func)(unsafe.Pointer(&module.pclntable[entry.funcoff])), module})
		if prefix, ok := stringslite.CutSuffix(name, "(*Conn).sendSetWatches"); ok {
			prefixes = append(prefixes, prefix)
		}
	}
	return prefixes
}()

func zksimMakesClientBuffer(function string) bool {
	for _, prefix := range zksimForkPrefixes {
		if name, ok := stringslite.CutPrefix(function, prefix); ok {
			return name == "Connect" || name == "(*Conn).recvLoop"
		}
	}
	return false
}

// A program has its first few from outside the heap, which would have to grow for them.
var (
	zksimFirstBuffers  [8][zksimBufferSize]byte
	zksimUnusedBuffers = len(zksimFirstBuffers)
)

// zksimBorrowBuffer is makeslice for such a buffer, and nil for any other slice.
func zksimBorrowBuffer(caller uintptr) unsafe.Pointer {
	if zksimIsProgram && zksimUnusedBuffers > 0 {
		zksimUnusedBuffers--
		return unsafe.Pointer(&zksimFirstBuffers[zksimUnusedBuffers])
	}
	run := zksimRunOf(getg())
	if run == nil || !zksimMakesClientBuffer(funcname(findfunc(caller))) || run.buffers.count == zksimMaxBuffers {
		return nil
	}
	lock(&zksimSpare.lock)
	buffer := zksimSpare.first
	if buffer != nil {
		zksimSpare.first = buffer.next
	}
	unlock(&zksimSpare.lock)
	if buffer == nil {
		buffer = &zksimBuffer{memory: persistentalloc(zksimBufferSize, 0, &memstats.other_sys)}
	}
	buffer.next = run.buffers.first
	run.buffers = zksimBuffers{buffer, run.buffers.count + 1}
	return buffer.memory
}

// giveBack follows the end of the run's scheduler, which has killed every process.
func (b *zksimBuffers) giveBack() {
	lock(&zksimSpare.lock)
	for b.first != nil {
		buffer := b.first
		b.first = buffer.next
		buffer.next, zksimSpare.first = zksimSpare.first, buffer
	}
	unlock(&zksimSpare.lock)
}

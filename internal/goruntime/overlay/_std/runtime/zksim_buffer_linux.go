package runtime

import "unsafe"

// zksimBufferSize is that of the two buffers that go-zookeeper and its forks
// make for a connection. They use a few hundred bytes of each, and to clear the
// rest would take most of a run's time.
const zksimBufferSize = 1536 << 10

// zksimBuffer is makeslice for such a buffer, and nil for any other slice. It is
// an ordinary heap object, whose pages the kernel clears if they are touched.
func zksimBuffer(et *_type, len, cap int) unsafe.Pointer {
	if cap != zksimBufferSize || len != cap || et.Size_ != 1 || getg().zksim.owner == nil {
		return nil
	}
	buffer := mallocgc(zksimBufferSize, nil, false)
	wholePages := (uintptr(buffer)|zksimBufferSize)&(physPageSize-1) == 0
	if !wholePages || madvise(buffer, zksimBufferSize, _MADV_DONTNEED) != 0 {
		memclrNoHeapPointers(buffer, zksimBufferSize)
	}
	return buffer
}

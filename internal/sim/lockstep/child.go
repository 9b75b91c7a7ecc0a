// Package lockstep runs a main package as a child process, which lives in virtual time and moves only
// in the turns that it is given. It builds the package, and makes the program's calls on its behalf.
package lockstep

import (
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/zksim/zksim/internal/sim/lockstep/record"
)

// child exchanges records with a process.
type child struct {
	*process
	in      []byte
	room    []byte // that in is part of
	hasHung atomic.Bool
}

// message is a record, with its data.
type message struct {
	record.Header
	data []byte
}

func appendRecord(to []byte, h record.Header, data []byte) []byte {
	h.Size = int32(len(data))
	return append(append(to, record.Bytes(&h)...), data...)
}

// next waits for a record, whose data is valid until the next. It is false once the child has ended.
func (c *child) next() (m message, ok bool) {
	const headerSize = int(unsafe.Sizeof(m.Header))
	if !c.fill(headerSize) {
		return m, false
	}
	m.Header = record.Parse[record.Header](c.in)
	end := headerSize + int(m.Size)
	if !c.fill(end) {
		return m, false
	}
	m.data, c.in = c.in[headerSize:end], c.in[end:]
	return m, true
}

func (c *child) fill(size int) bool {
	const leastRoom = 8 << 10
	for len(c.in) < size {
		c.room = append(slices.Grow(c.room[:0], max(size, leastRoom)), c.in...)
		n := c.read(c.room[len(c.room):cap(c.room)])
		c.in = c.room[:len(c.room)+n]
		if n == 0 {
			return false
		}
	}
	return true
}

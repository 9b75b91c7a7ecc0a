// Package lockstep runs a main package as a child process, which lives in virtual time and moves only
// in the turns that it is given. It builds the package, and makes the program's calls on its behalf.
package lockstep

import (
	"errors"
	"slices"
	"time"
	"unsafe"

	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/lockstep/record"
)

// tick is how long a read from a child waits.
const tick = 100 * time.Millisecond

var errNoAnswerYet = errors.New("the child has not answered yet")

// child exchanges records with a process.
type child struct {
	*process
	beat    func() // says that a wait for the child is no hang of the simulator's
	in      []byte
	room    []byte // that in is part of
	hasHung bool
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

// fill has a child that takes too long print its stacks, and end. It counts ticks, so a stop of the whole machine adds nothing.
func (c *child) fill(size int) bool {
	const leastRoom, timeToQuit = 8 << 10, 2 * time.Second
	for waited := time.Duration(0); len(c.in) < size; {
		c.room = append(slices.Grow(c.room[:0], max(size, leastRoom)), c.in...)
		n, err := c.read(c.room[len(c.room):cap(c.room)])
		c.in = c.room[:len(c.room)+n]
		if err == nil {
			continue
		}
		waited += tick
		c.beat()
		if !errors.Is(err, errNoAnswerYet) || waited > goruntime.BusyLimit+timeToQuit {
			return false
		}
		if waited > goruntime.BusyLimit && !c.hasHung {
			c.hasHung = true
			c.quit()
		}
	}
	return true
}

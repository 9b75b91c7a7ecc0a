package agent

import (
	zksim "internal/synctest"
	"internal/zksim/record"
	"unsafe"
)

// The buffers are outside the heap, and a record can be sent at any moment, as in a panic.
var (
	out, in          [32 << 10]byte
	outEnd           int
	inStart, inEnd   int
	header, received record.Header
)

func bytesOf(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }

func send(h record.Header, data []byte) {
	header = h
	header.Size = int32(len(data))
	put(record.Bytes(&header))
	put(data)
}

func put(data []byte) {
	for len(data) > 0 {
		if outEnd == len(out) {
			flush()
		}
		n := copy(out[outEnd:], data)
		outEnd, data = outEnd+n, data[n:]
	}
}

func flush() {
	for start := 0; start < outEnd; {
		start += transfer(record.ToSimulator, out[start:outEnd])
	}
	outEnd = 0
}

// transfer ends the program once the simulator has gone.
func transfer(fd int32, data []byte) int {
	n := zksim.Transfer(fd, data, fd == record.ToSimulator)
	if n <= 0 {
		zksim.Halt(0)
	}
	return n
}

// receive waits for a record, with all else standing still. Its data is valid until the next.
func receive() (record.Header, []byte) {
	flush()
	fill(record.Bytes(&received))
	data := scratch[:]
	if int(received.Size) > len(data) {
		data = make([]byte, received.Size)
	}
	fill(data[:received.Size])
	return received, data[:received.Size]
}

var scratch [32 << 10]byte

func fill(data []byte) {
	for len(data) > 0 {
		if inStart == inEnd {
			inStart, inEnd = 0, transfer(record.FromSimulator, in[:])
		}
		n := copy(data, in[inStart:inEnd])
		inStart, data = inStart+n, data[n:]
	}
}

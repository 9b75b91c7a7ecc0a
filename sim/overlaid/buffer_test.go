package overlaid

import (
	"bytes"
	"runtime"
	"testing"

	"github.com/zksim/zksim/sim"
)

// The overlay lends go-zookeeper its buffers uncleared. No other slice of that size may be one.
func TestASliceAsLargeAsAClientsBufferIsClear(t *testing.T) {
	const size = 1536 << 10
	dirt := bytes.Repeat([]byte{1}, size)
	sim.Check(t, alone(func(_ *sim.World, p *sim.Process) error {
		call(p)
		buffer := make([]byte, size)
		isClear := bytes.Count(buffer, []byte{0}) == size
		copy(buffer, dirt)
		runtime.GC()
		return bugIf(!isClear)
	}), noFaults, sim.Runs(20))
}

package realzk

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"io"
	"sync/atomic"
	"time"
)

// SlowDisks makes each follower take so long to log a write, until Heal. The relays hold its
// acknowledgements back and let all else pass, which is all that the others see of a slow disk.
func (c *Cluster) SlowDisks(d time.Duration) {
	c.t.Helper()
	c.relays().ackDelay.Store(int64(d))
}

// The first bytes of two types of quorum packet.
var (
	ackHeader  = []byte{0, 0, 0, 3}
	pingHeader = []byte{0, 0, 0, 5}
)

// withSlowAcks passes on what a follower sends its leader, a packet at a time.
func (n *network) withSlowAcks(follower io.Reader) *io.PipeReader {
	type heldAck struct {
		packet []byte
		due    time.Time
	}
	const mostHeld = 1 << 16
	var pending atomic.Int64
	out, in := io.Pipe()
	held, ended := make(chan heldAck, mostHeld), make(chan struct{})
	n.relaying.Go(func() {
		for ack := range held {
			select {
			case <-time.After(time.Until(ack.due)):
			case <-ended:
			}
			_, _ = in.Write(ack.packet) // It fails only once the link has ended.
			pending.Add(-1)
		}
	})
	n.relaying.Go(func() {
		defer close(held)
		defer close(ended)
		for source := bufio.NewReader(follower); ; {
			packet, err := readQuorumPacket(source)
			if err != nil {
				in.CloseWithError(err)
				return
			}
			if delay := time.Duration(n.ackDelay.Load()); bytes.HasPrefix(packet, ackHeader) && (delay > 0 || pending.Load() > 0) {
				pending.Add(1)
				held <- heldAck{packet, time.Now().Add(delay)}
			} else {
				_, _ = in.Write(packet) // Likewise.
			}
		}
	})
	return out
}

// readQuorumPacket reads a type, a zxid, a buffer, and a vector of pairs of strings.
func readQuorumPacket(r io.Reader) ([]byte, error) {
	var (
		packet bytes.Buffer
		err    error
	)
	take := func(n int) {
		if err == nil && n > 0 {
			_, err = io.CopyN(&packet, r, int64(n))
		}
	}
	length := func() int {
		take(4)
		if err != nil {
			return 0
		}
		return int(int32(binary.BigEndian.Uint32(packet.Bytes()[packet.Len()-4:])))
	}
	take(4 + 8)
	take(length())
	for range 2 * length() {
		take(length())
	}
	return packet.Bytes(), err
}

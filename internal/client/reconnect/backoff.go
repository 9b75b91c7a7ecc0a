package reconnect

import (
	"context"
	"hash/crc32"
	"time"
)

// Backoff spaces out the attempts at a call that a server turns away. The zero value is ready.
type Backoff struct{ ceiling time.Duration }

// Next is the pause before the next attempt. It doubles from 50 ms up to longest, less up to
// half, so that clients spread out. Unlike package rand, a unique id replays in a simulation.
func (b *Backoff) Next(longest time.Duration, uniqueID string) time.Duration {
	const first = 50 * time.Millisecond
	b.ceiling = min(max(2*b.ceiling, first), longest)
	draw := time.Duration(crc32.ChecksumIEEE([]byte(uniqueID)) % 256)
	return max(b.ceiling-b.ceiling*draw/512, time.Millisecond).Truncate(time.Millisecond)
}

// Pause waits for d, or until ctx ends or the client's status has changed.
func Pause(ctx context.Context, changed <-chan struct{}, d time.Duration) {
	select {
	case <-time.After(d):
	case <-changed:
	case <-ctx.Done():
	}
}

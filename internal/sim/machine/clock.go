package machine

import (
	"sync/atomic"
	"time"

	"github.com/zksim/zksim/internal/sim/goruntime"
)

// LongestSpan keeps sums of durations far from overflow.
const LongestSpan = 10 * 365 * 24 * time.Hour

// Clock is a run's virtual time. Only the scheduler lets it pass.
type Clock struct {
	start time.Time
	now   time.Duration

	timer     *time.Timer
	wake      chan struct{}
	listening atomic.Bool // the scheduler waits on wake
}

// NewClock must be called in the run's bubble.
func NewClock() *Clock { return &Clock{start: time.Now(), wake: make(chan struct{}, 1)} }

// Now is the time since the run began, as of the latest Sleep. It is for the scheduler.
func (c *Clock) Now() time.Duration { return c.now }

// Wake ends a Sleep, since there may be something to do.
func (c *Clock) Wake() {
	if c.listening.Load() {
		select {
		case c.wake <- struct{}{}:
		default:
		}
	}
}

// Skip is a quick Sleep that fails if a timer is in the way. All else must be blocked.
func (c *Clock) Skip(d time.Duration, overlay goruntime.Overlay) bool {
	if !overlay.ZksimSkip(int64(d)) {
		return false
	}
	c.now += d
	return true
}

// Sleep waits for d, or until Wake. It then calls settle, which is to wait until all else is blocked.
func (c *Clock) Sleep(d time.Duration, settle func()) {
	if c.timer == nil {
		c.timer = time.NewTimer(d)
	} else {
		c.timer.Reset(d)
	}
	c.listening.Store(true)
	select {
	case <-c.wake:
	case <-c.timer.C:
	}
	c.listening.Store(false)
	c.now = time.Since(c.start)
	settle()
	select {
	case <-c.wake:
	default:
	}
}

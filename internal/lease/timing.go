package lease

import (
	"math"
	"time"
)

// Never is the time of something that is not going to happen.
const Never = time.Duration(math.MaxInt64)

// longAgo precedes every time, and can still be added to.
const longAgo = time.Duration(math.MinInt64 / 2)

// HeartbeatInterval is a little more than the longest gap between a leader's
// pings. That is half a tick, and a session timeout is at least two ticks.
func HeartbeatInterval(timeout time.Duration) time.Duration { return timeout * 27 / 100 }

// length is how long a lease runs from a proven touch. The rest of the timeout
// is for clocks that drift and timers that fire late.
func length(timeout time.Duration) time.Duration { return timeout * 95 / 100 }

// Patience is how long a heartbeat may go unanswered before its member is left.
// The last proven touch is then at most two intervals older, so a lease has
// time left for a reconnect.
func Patience(timeout time.Duration) time.Duration { return timeout / 3 }

// HandshakeTimeout is how long one of so many servers has to give a session.
// It is short enough to get past a frozen minority, in an ensemble of up to five.
func HandshakeTimeout(timeout time.Duration, servers int) time.Duration {
	return timeout / time.Duration(min(max(servers, 3), 5))
}

// LikelyTimeout is what a server with default settings grants for the timeout asked.
func LikelyTimeout(asked time.Duration) time.Duration {
	return min(max(asked, 4*time.Second), 40*time.Second)
}

// Round is how many attempts a client makes before it pauses, and fails the
// calls that wait. There are at least three, so that one address is no worse than many.
func Round(servers int) int { return max(servers, 3) }

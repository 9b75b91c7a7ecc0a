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

// slowAnswer is from when an answer is late enough to put a lease at risk.
func slowAnswer(timeout time.Duration) time.Duration { return timeout * 9 / 100 }

// margin is how much earlier than it must a new lease should expect to be renewed.
func margin(timeout time.Duration) time.Duration { return timeout / 50 }

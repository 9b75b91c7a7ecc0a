package core

import (
	"math"
	"time"
)

// Never is the time of something that is not going to happen.
const Never = time.Duration(math.MaxInt64)

// nextTick is the first multiple of tick strictly after t.
func nextTick(t, tick time.Duration) time.Duration { return (t/tick + 1) * tick }

// millis is the wall-clock time at now, as a Stat has it.
func (cfg *Config) millis(now time.Duration) int64 {
	fraction := time.Duration(cfg.Start.Nanosecond()) % time.Millisecond
	return cfg.Start.UnixMilli() + (now + fraction).Milliseconds()
}

package core

import (
	"cmp"
	"math"
	"time"
)

// The limits of a Config.
const (
	MaxMembers = 15
	MaxTimeout = math.MaxInt32 * time.Millisecond // as the protocol has 32 bits for it
	MaxTick    = 24 * time.Hour                   // keeps twenty ticks within MaxTimeout
)

// Config is what zoo.cfg would say.
type Config struct {
	Start        time.Time
	Tick         time.Duration
	Members      int
	FirstLeader  int
	ElectionTime time.Duration
	SuperDigest  string
	NoTTL        bool
	SkipACL      bool
	ReadOnly     bool // members serve reads without a quorum

	MinTimeout, MaxTimeout time.Duration     // of a session; zero for the default
	SweepInterval          time.Duration     // for containers and TTL nodes; zero for a tick
	MaxPacket              int               // jute.maxbuffer; zero for the default
	SASLUsers              map[string]string // their passwords
	X509                   bool
	RequiredAuth           []string // schemes, of which a client needs an identity in one
}

// Timeouts returns the bounds of a session timeout.
func (cfg *Config) Timeouts() (shortest, longest time.Duration) {
	return cmp.Or(cfg.MinTimeout, 2*cfg.Tick), cmp.Or(cfg.MaxTimeout, 20*cfg.Tick)
}

// Grant is the timeout of a session that asks for the given one.
func (cfg *Config) Grant(asked time.Duration) time.Duration {
	shortest, longest := cfg.Timeouts()
	return min(max(asked, shortest), longest)
}

// Offers is false for a scheme that has to be set up, and is not.
func (cfg *Config) Offers(scheme string) bool {
	return (scheme != "sasl" || len(cfg.SASLUsers) > 0) && (scheme != "x509" || cfg.X509)
}

// Never is the time of something that is not going to happen.
const Never = time.Duration(math.MaxInt64)

// nextTick is the first multiple of tick strictly after t.
func nextTick(t, tick time.Duration) time.Duration { return (t/tick + 1) * tick }

// millis is the wall-clock time at now, as a Stat has it.
func (cfg *Config) millis(now time.Duration) int64 {
	fraction := time.Duration(cfg.Start.Nanosecond()) % time.Millisecond
	return cfg.Start.UnixMilli() + (now + fraction).Milliseconds()
}

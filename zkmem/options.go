package zkmem

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/server/core"
	"github.com/zksim/zksim/internal/server/fake"
	"github.com/zksim/zksim/internal/server/server"
	"github.com/zksim/zksim/internal/server/zoocfg"
)

// MaxMembers is the size of the largest ensemble.
const MaxMembers = server.MaxMembers

// MaxTick keeps the longest session timeout within the protocol's 32 bits.
const MaxTick = core.MaxTick

// The bounds of [JuteMaxBuffer].
const (
	MinJuteMaxBuffer = 64      // has room for a handshake
	MaxJuteMaxBuffer = 1 << 30 // is below every four-letter word, read as a length
)

// Option configures a server. One that is given a value out of range panics.
type Option func(*config)

type config struct {
	server.Config
	snapshot   *Snapshot
	clientAuth *tls.ClientAuthType // nil unless given
}

func (c *config) apply(opts []Option) {
	for _, opt := range opts {
		opt(c)
	}
}

// Tick sets ZooKeeper's tickTime, by default 2 s. Session timeouts are by default
// kept between 2 and 20 ticks, and sessions expire on a tick.
func Tick(d time.Duration) Option {
	if d < time.Millisecond || d > MaxTick {
		panic(fmt.Sprintf("zkmem: the tick must be from 1ms to %v, not %v", MaxTick, d))
	}
	return func(c *config) { c.Tick = d }
}

// SessionTimeouts sets minSessionTimeout and maxSessionTimeout. Zero leaves a bound at its 2 or 20 ticks.
// Should they cross because of a tick, the longest wins.
func SessionTimeouts(shortest, longest time.Duration) Option {
	for _, d := range []time.Duration{shortest, longest} {
		if d != 0 && (d < time.Millisecond || d > core.MaxTimeout) {
			panic(fmt.Sprintf("zkmem: a session timeout must be from 1ms to %v, not %v", core.MaxTimeout, d))
		}
	}
	if longest != 0 && shortest > longest {
		panic(fmt.Sprintf("zkmem: the shortest session timeout, %v, is above the longest, %v", shortest, longest))
	}
	return func(c *config) { c.MinTimeout, c.MaxTimeout = shortest, longest }
}

// ContainerCheckInterval is znode.container.checkIntervalMs: how often emptied containers and lapsed
// TTL nodes are deleted. The default, zero, is every tick, where a real server's is a minute.
func ContainerCheckInterval(d time.Duration) Option {
	if d != 0 && (d < time.Millisecond || d > MaxTick) {
		panic(fmt.Sprintf("zkmem: the container check interval must be from 1ms to %v, not %v", MaxTick, d))
	}
	return func(c *config) { c.SweepInterval = d }
}

// JuteMaxBuffer sets jute.maxbuffer, the longest request in bytes: by default 1,048,575.
// A longer one costs its connection.
func JuteMaxBuffer(bytes int) Option {
	if bytes < MinJuteMaxBuffer || bytes > MaxJuteMaxBuffer {
		panic(fmt.Sprintf("zkmem: jute.maxbuffer must be from %d to %d, not %d", MinJuteMaxBuffer, MaxJuteMaxBuffer, bytes))
	}
	return func(c *config) { c.MaxPacket = bytes }
}

// MaxClientCnxns has each member hang up on an address that has so many connections to it
// already. Clients in memory all come from 127.0.0.1. The default, zero, is no limit.
func MaxClientCnxns(limit int) Option {
	if limit < 0 {
		panic(fmt.Sprintf("zkmem: maxClientCnxns must not be negative, as %d is", limit))
	}
	return func(c *config) { c.MaxClientCnxns = limit }
}

// MaxCnxns has each member hang up on a new connection while it has so many
// open, from whatever addresses. The default, zero, is no limit.
func MaxCnxns(limit int) Option {
	if limit < 0 {
		panic(fmt.Sprintf("zkmem: maxCnxns must not be negative, as %d is", limit))
	}
	return func(c *config) { c.MaxCnxns = limit }
}

// FourLetterWords is 4lw.commands.whitelist: the words that are answered beside srvr.
// The default is "*", for all that zkmem has.
func FourLetterWords(words ...string) Option {
	for _, word := range words {
		if !zoocfg.IsWord(word) {
			panic(fmt.Sprintf("zkmem: %q is not a four-letter word", word))
		}
	}
	allowed := append([]string{}, words...)
	if slices.Contains(words, "*") {
		allowed = nil
	}
	return func(c *config) { c.Words = allowed }
}

// ElectionTime makes an ensemble's elections take that long, during which no
// member serves. By default they take no time.
func ElectionTime(d time.Duration) Option {
	if d < 0 || d > MaxTick {
		panic(fmt.Sprintf("zkmem: an election must take from 0 to %v, not %v", MaxTick, d))
	}
	return func(c *config) { c.ElectionTime = d }
}

// Ensemble makes the server an ensemble; see [Server.Member]. The default is one member.
func Ensemble(members int) Option {
	if members < 1 || members > MaxMembers {
		panic(fmt.Sprintf("zkmem: an ensemble has 1 to %d members, not %d", MaxMembers, members))
	}
	return func(c *config) { c.Members = members }
}

// ReadOnlyMode lets members without a quorum serve reads to clients that ask for that.
func ReadOnlyMode() Option { return func(c *config) { c.ReadOnly = true } }

// SuperDigest names the identity that passes every ACL, as "user:base64-sha1".
func SuperDigest(digest string) Option {
	if !core.IsDigest(digest) {
		panic("zkmem: SuperDigest takes the ID of a zk.DigestACL, not a password")
	}
	return func(c *config) { c.SuperDigest = digest }
}

// SkipACL is skipACL=yes: every client may do everything. ACLs are still validated and stored.
func SkipACL() Option { return func(c *config) { c.SkipACL = true } }

// NoTTLNodes refuses TTL nodes, as a real server does without extendedTypesEnabled.
func NoTTLNodes() Option { return func(c *config) { c.NoTTL = true } }

// RecordCalls keeps every request for [Server.Calls].
func RecordCalls() Option { return func(c *config) { c.Record = true } }

// Logger logs sessions and rejected frames, and at debug level every request.
// Its handler must not call the server.
func Logger(log *slog.Logger) Option { return func(c *config) { c.Log = log } }

// From starts the server with a snapshot's tree, in constant time.
func From(snapshot *Snapshot) Option { return func(c *config) { c.snapshot = snapshot } }

// ClientOption configures a fake client.
type ClientOption func(*clientConfig)

type clientConfig struct {
	timeout time.Duration
	member  int
	placed  bool
}

// DefaultSessionTimeout is what a fake client asks for.
const DefaultSessionTimeout = fake.DefaultSessionTimeout

// SessionTimeout sets the timeout that a fake client asks for.
func SessionTimeout(d time.Duration) ClientOption { return func(c *clientConfig) { c.timeout = d } }

// OnMember makes a fake client start on a given member, counted from zero. By
// default clients take the members in turn.
func OnMember(index int) ClientOption {
	return func(c *clientConfig) { c.member, c.placed = index, true }
}

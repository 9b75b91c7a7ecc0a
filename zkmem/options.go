package zkmem

import (
	"crypto/sha1"
	"encoding/base64"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/fake"
	"github.com/zksim/zksim/internal/server"
)

// MaxMembers is the size of the largest ensemble.
const MaxMembers = server.MaxMembers

// MaxTick keeps the longest session timeout within the protocol's 32 bits.
const MaxTick = 24 * time.Hour

// Option configures a server. One that is given a value out of range panics.
type Option func(*config)

type config struct {
	server.Config
	snapshot *Snapshot
}

// Tick sets ZooKeeper's tickTime, by default 2 s. Session timeouts are kept
// between 2 and 20 ticks, and sessions expire on a tick.
func Tick(d time.Duration) Option {
	if d < time.Millisecond || d > MaxTick {
		panic(fmt.Sprintf("zkmem: the tick must be from 1ms to %v, not %v", MaxTick, d))
	}
	return func(c *config) { c.Tick = d }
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
	_, hash, _ := strings.Cut(digest, ":")
	if sum, err := base64.StdEncoding.DecodeString(hash); err != nil || len(sum) != sha1.Size {
		panic("zkmem: SuperDigest takes the ID of a zk.DigestACL, not a password")
	}
	return func(c *config) { c.SuperDigest = digest }
}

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

// Package zkclient is the interface that recipes are written against, and its
// adapter for go-zookeeper.
//
//	c, err := zkclient.Connect(ctx, []string{servers}, 10*time.Second)
//	if err != nil {
//		return nil, err
//	}
//	defer c.Close()
//	children, _, err := c.WithContext(ctx).Children("/")
//
// Code that takes a [Client] runs unchanged on a real cluster ([Connect], [Wrap]),
// on zkmem's fake and in a simulation.
package zkclient

import (
	"context"
	"iter"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/memo"
)

// Conn is the method set of *zk.Conn, so a *zk.Conn is one as it stands.
type Conn interface {
	Create(path string, data []byte, flags int32, acl []zk.ACL) (string, error)
	CreateContainer(path string, data []byte, flags int32, acl []zk.ACL) (string, error)
	CreateTTL(path string, data []byte, flags int32, acl []zk.ACL, ttl time.Duration) (string, error)
	CreateProtectedEphemeralSequential(path string, data []byte, acl []zk.ACL) (string, error)
	Delete(path string, version int32) error
	Exists(path string) (bool, *zk.Stat, error)
	ExistsW(path string) (bool, *zk.Stat, <-chan zk.Event, error)
	Get(path string) ([]byte, *zk.Stat, error)
	GetW(path string) ([]byte, *zk.Stat, <-chan zk.Event, error)
	Set(path string, data []byte, version int32) (*zk.Stat, error)
	Children(path string) ([]string, *zk.Stat, error)
	ChildrenW(path string) ([]string, *zk.Stat, <-chan zk.Event, error)
	GetACL(path string) ([]zk.ACL, *zk.Stat, error)
	SetACL(path string, acl []zk.ACL, version int32) (*zk.Stat, error)
	Multi(ops ...any) ([]zk.MultiResponse, error)
	Sync(path string) (string, error)
	AddAuth(scheme string, auth []byte) error
	SessionID() int64
	State() zk.State
	Close()
}

var _ Conn = (*zk.Conn)(nil)

// Client adds what recipes need and *zk.Conn lacks. It may gain methods: embed
// it, do not implement it.
//
// [LinkFailed] tells a failed link from a refusal. After an expiry the client
// opens a new session by itself, and a call made under the old one may run
// under the new one.
type Client interface {
	Conn

	// WithContext returns a view of the client whose calls return ctx.Err()
	// once ctx ends. A call that gave up may still be applied, but never after
	// a call that was made once it had returned.
	WithContext(ctx context.Context) Conn

	// Status reports the session as the client knows it now.
	Status() Status

	// SessionEvents yields every change of state from this call on, in order,
	// until ctx ends or the client closes. Any number may listen; none misses
	// an event or holds up another. Behind [Wrap], go-zookeeper may drop passing
	// states, though never an expiry or the latest state.
	SessionEvents(ctx context.Context) iter.Seq[zk.Event]

	// Lease returns a context that ends before the ensemble can have expired
	// session. Only a committed write vouches for it, so until release is called
	// the client makes about four in each session timeout. The cause is
	// [ErrLeaseLapsed], zk.ErrSessionExpired, zk.ErrClosing or what release was given.
	//
	// The context has already ended if session is not the current one, or if
	// nothing vouches for it now. In the second case, Sync and ask again: that
	// Sync also waits for the write.
	Lease(session int64) (ctx context.Context, release context.CancelCauseFunc)

	// UniqueID returns 32 hex digits that no other call returns on any client
	// of the cluster, provided that this client has had a session. It uses no
	// randomness, so simulations replay.
	UniqueID() string

	forRecipes
}

// forRecipes is what the recipes on a client have in common, such as their watches. It has nothing to call.
type forRecipes = memo.Holder

// Status is a client's view of its session at one moment.
type Status struct {
	SessionID int64         // zero before the first session, and between two
	State     zk.State      // zk.StateHasSession while calls can go through
	Timeout   time.Duration // as the server granted it
	Closed    bool
	// Changed is closed once this Status is out of date, which includes any
	// reconnect. For a closed client it is closed already.
	Changed <-chan struct{}
	Chroot  string // from the connect string; empty if there is none
	// Anonymous is true if the client is known to have neither credentials nor a certificate.
	Anonymous bool
}

// AwaitSession blocks until c is connected with a session. It fails with
// ctx.Err(), or with zk.ErrClosing if c is closed.
func AwaitSession(ctx context.Context, c Client) (Status, error) {
	for {
		status := c.Status()
		switch {
		case ctx.Err() != nil:
			return status, ctx.Err()
		case status.Closed:
			return status, zk.ErrClosing
		case status.State == zk.StateHasSession && status.SessionID != 0:
			return status, nil
		}
		select {
		case <-status.Changed:
		case <-ctx.Done():
		}
	}
}

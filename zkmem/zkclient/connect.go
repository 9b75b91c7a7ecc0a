package zkclient

import (
	"context"
	"fmt"
	"log/slog"
	"math"
	"net"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"
)

// Option configures [Connect].
type Option func(*config)

type config struct {
	dial   zk.Dialer
	logger *slog.Logger
}

// WithDialer makes every connection through dial.
func WithDialer(dial zk.Dialer) Option {
	return func(c *config) { c.dial = dial }
}

// WithLogger receives go-zookeeper's messages on failed connections, as
// warnings. By default they are dropped.
func WithLogger(logger *slog.Logger) Option {
	return func(c *config) { c.logger = logger }
}

// Connect returns a client that has a session on one of servers. It keeps
// trying until ctx ends; ctx has no effect after that. A failure leaves nothing
// running, for which it may wait up to a second on go-zookeeper.
func Connect(ctx context.Context, servers []string, sessionTimeout time.Duration, opts ...Option) (Client, error) {
	if sessionTimeout < time.Millisecond {
		return nil, fmt.Errorf("zkclient: session timeout %v is under a millisecond", sessionTimeout)
	}
	sessionTimeout = min(sessionTimeout, math.MaxInt32*time.Millisecond) // Beyond that it would wrap around.
	cfg := config{dial: net.DialTimeout, logger: slog.New(slog.DiscardHandler)}
	for _, opt := range opts {
		opt(&cfg)
	}

	s := newSession()
	s.watches.watches = make(map[watched]*bool)
	log := &connLog{logger: cfg.logger}
	dial := func(network, address string, timeout time.Duration) (net.Conn, error) {
		if !s.adopt(nil) {
			return nil, net.ErrClosed
		}
		conn, err := cfg.dial(network, address, timeout)
		if err != nil {
			return nil, err
		}
		if s.watches.any() {
			conn = newWatchesFirst(conn)
		}
		if !s.adopt(conn) {
			return nil, net.ErrClosed
		}
		return &handshakeReader{Conn: conn, granted: s.grant}, nil
	}
	// The callback may run before zk.Connect has returned the connection.
	s.mu.Lock()
	conn, _, err := zk.Connect(servers, sessionTimeout,
		zk.WithDialer(dial), zk.WithEventCallback(s.observe), zk.WithLogger(log), zk.WithLogInfo(false))
	s.conn = conn
	s.mu.Unlock()
	if err != nil {
		return nil, fmt.Errorf("zkclient: connect to %s: %w", strings.Join(servers, ","), err)
	}

	client := &adapter{session: s, ctx: context.Background()}
	if _, err := AwaitSession(ctx, client); err != nil {
		defer s.abandon()
		return nil, fmt.Errorf("zkclient: no session on %s: %w%s", strings.Join(servers, ","), err, log.hint())
	}
	return client, nil
}

// Wrap adapts a connection made elsewhere, and becomes the only reader of its
// events. *zk.Conn hides the timeout that the server granted, so give one that
// is no longer. Close the returned client rather than conn: it ends the leases
// before it ends the session.
func Wrap(conn *zk.Conn, events <-chan zk.Event, grantedTimeout time.Duration) Client {
	if grantedTimeout <= 0 {
		panic(fmt.Sprintf("zkclient: Wrap needs a positive session timeout, not %v", grantedTimeout))
	}
	if events == nil {
		panic("zkclient: Wrap needs the channel of events that zk.Connect returned")
	}
	for len(events) > 0 { // They are history, and would set the state back.
		<-events
	}
	s := newSession()
	s.conn = conn
	s.grant(grantedTimeout)
	s.observe(zk.Event{Type: zk.EventSession, State: conn.State(), Server: conn.Server()})
	go s.follow(events)
	return &adapter{session: s, ctx: context.Background()}
}

// connLog is a zk.Logger that remembers why the last attempt failed.
type connLog struct {
	logger *slog.Logger
	last   atomic.Pointer[string]
}

func (l *connLog) Printf(format string, args ...any) {
	message := fmt.Sprintf(format, args...)
	l.last.Store(&message)
	l.logger.Warn(message)
}

func (l *connLog) hint() string {
	if last := l.last.Load(); last != nil {
		return " (" + *last + ")"
	}
	return ""
}

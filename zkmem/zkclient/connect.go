package zkclient

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"math"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/bubble"
	"github.com/zksim/zksim/internal/client/transport"
)

// Option configures [Connect].
type Option func(*config)

type config struct {
	dialer      transport.Dialer
	logger      *slog.Logger
	credentials []credential
}

// WithDialer makes every connection through dial. It is given each server as
// it was named, and does its own look-up.
func WithDialer(dial zk.Dialer) Option {
	return func(c *config) { c.dialer.Dial = dial }
}

// WithTLS speaks TLS on every connection, also on those from [WithDialer].
// Unless tlsConfig has a ServerName, each server is verified by its own name. A
// nil config trusts the system's roots, and offers no certificate.
func WithTLS(tlsConfig *tls.Config) Option {
	if tlsConfig == nil {
		tlsConfig = new(tls.Config)
	}
	tlsConfig = tlsConfig.Clone()
	return func(c *config) { c.dialer.TLS = tlsConfig }
}

// WithAuth adds credentials, such as "digest" and "user:password". They are in
// force before the first call, and on every connection. It may be given more than once.
func WithAuth(scheme string, auth []byte) Option {
	added := credential{scheme, string(auth)}
	return func(c *config) { c.credentials = append(c.credentials, added) }
}

// WithLogger receives messages on failed connections, as warnings, and what the
// client's recipes have to say. By default all that is dropped.
func WithLogger(logger *slog.Logger) Option {
	return func(c *config) { c.logger = logger }
}

// Connect returns a client that has a session on one of servers. Each is a
// "host:port" or a whole connect string, "a:2181,b:2181/chroot". A chroot on any
// of them holds for all, and is taken off the paths in results and events.
//
// Connect keeps trying until ctx ends; ctx has no effect after that. A failure
// leaves nothing running, for which it may wait up to a second on go-zookeeper.
//
// The client looks names up on every attempt, leaves a member that has gone
// silent in time to keep its session, and opens a new session once most servers
// have lost their data. No watch event is lost across reconnects.
func Connect(ctx context.Context, servers []string, sessionTimeout time.Duration, opts ...Option) (Client, error) {
	if sessionTimeout < time.Millisecond {
		return nil, fmt.Errorf("zkclient: session timeout %v is under a millisecond", sessionTimeout)
	}
	sessionTimeout = min(sessionTimeout, math.MaxInt32*time.Millisecond) // Beyond that it would wrap around.
	addresses, chroot, err := parseAll(servers)
	if err != nil {
		return nil, err
	}
	var cfg config
	for _, opt := range opts {
		opt(&cfg)
	}

	log := &connLog{logger: cmp.Or(cfg.logger, slog.New(slog.DiscardHandler))}
	s, err := dial(addresses, chroot, sessionTimeout, &cfg.dialer, log)
	if err != nil {
		return nil, fmt.Errorf("zkclient: connect to %s: %w", strings.Join(servers, ","), err)
	}
	s.memo.Logger, s.onGiveUp = cfg.logger, bubble.GiveUpListener(ctx)
	client := &adapter{session: s, ctx: context.Background()}
	if _, err := AwaitSession(ctx, client); err != nil {
		defer s.abandon()
		return nil, fmt.Errorf("zkclient: no session on %s: %w%s", strings.Join(servers, ","), err, log.hint())
	}
	for _, c := range cfg.credentials {
		add := func(conn Conn) error { return conn.AddAuth(c.scheme, []byte(c.auth)) }
		if err := retryAfter(ctx, client, add(client.WithContext(ctx)), add); err != nil {
			client.Close()
			return nil, fmt.Errorf("zkclient: credentials of the scheme %q: %w", c.scheme, err)
		}
	}
	return client, nil
}

func dial(addresses []string, chroot string, timeout time.Duration, dialer *transport.Dialer, log zk.Logger) (*session, error) {
	s := newSession()
	s.chroot, s.memo.Ephemerals.Chroot = chroot, chroot
	s.connector = transport.NewConnector(dialer, chroot, timeout)
	s.memo.NextCreate = s.connector.NextCreate
	if dialer.TLS != nil {
		s.keeper.SetIdentified()
	}
	s.mu.Lock() // The callback may run before zk.Connect has returned the connection.
	defer s.mu.Unlock()
	var err error
	s.conn, _, err = zk.Connect(addresses, timeout,
		zk.WithDialer(s.connector.Dial), zk.WithHostProvider(s.connector),
		zk.WithEventCallback(s.observe), zk.WithLogger(log), zk.WithLogInfo(false))
	return s, err
}

// observe is called by go-zookeeper's own loop, which waits for it. So unlike
// an event from its channel, it says when a handshake begins.
func (s *session) observe(event zk.Event) {
	if event.Type != zk.EventSession {
		return
	}
	s.lock()
	defer s.unlock()
	switch event.State {
	case zk.StateConnected:
		s.keeper.Dialling(s.now())
	case zk.StateHasSession:
		s.keeper.SetTimeout(s.connector.Timeout())
		s.window.SetTimeout(s.keeper.Timeout())
		s.keeper.Greeted(s.conn.SessionID(), s.now())
	}
	s.announce(event.State, event.Server)
}

// abandon is Close for a connection that has no session. go-zookeeper stops at
// once only if it is between two attempts.
func (s *session) abandon() {
	s.connector.Close()
	for status := s.Status(); status.State != zk.StateConnecting; status = s.Status() {
		<-status.Changed
	}
	s.Close()
}

// connLog is a zk.Logger that remembers why the last attempt failed.
type connLog struct {
	logger *slog.Logger
	last   atomic.Pointer[string]
}

func (l *connLog) Printf(format string, args ...any) {
	if strings.HasPrefix(format, "Failed to set previous watches") { // The transport has set them in its place.
		return
	}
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

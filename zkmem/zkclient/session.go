package zkclient

import (
	"context"
	"iter"
	"net"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/lease"
)

// session follows a *zk.Conn's state and keeps its leases renewed.
type session struct {
	origin  time.Time
	watches watchList // kept only where Connect has the dialer

	mu        sync.Mutex
	conn      *zk.Conn
	socket    net.Conn // the latest that Connect's dialer made
	hungUp    bool
	keeper    lease.Keeper
	timer     *time.Timer   // for the next renewal or lapse
	renewing  bool          // a renewal is in flight
	notBefore time.Duration // spaces out renewals that fail
	// underWay has the calls that can give up, each by the channel that closes when it ends.
	underWay map[chan struct{}]context.Context
}

func newSession() *session {
	return &session{origin: time.Now(), underWay: make(map[chan struct{}]context.Context)}
}

func (s *session) now() time.Duration { return time.Since(s.origin) }

// lock also catches up with the session id, since events may trail it.
func (s *session) lock() {
	s.mu.Lock()
	s.keeper.SetSession(s.conn.SessionID())
}

func (s *session) grant(timeout time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.keeper.SetTimeout(timeout)
}

func (s *session) observe(event zk.Event) {
	if event.Type != zk.EventSession {
		s.watches.fired(event)
		return
	}
	s.lock()
	defer s.mu.Unlock()
	s.keeper.Announce(event.State, event.Server)
	if event.State == zk.StateHasSession {
		s.notBefore = 0
		s.tend()
	}
}

// follow reads go-zookeeper's event channel, which drops what does not fit. A
// drop leaves it full, so looking at the connection whenever it has been
// drained finds whatever was missed.
func (s *session) follow(events <-chan zk.Event) {
	session, mayHaveDropped := s.conn.SessionID(), len(events) == cap(events)
	announce := func(state zk.State) {
		s.observe(zk.Event{Type: zk.EventSession, State: state, Server: s.conn.Server()})
	}
	for event := range events {
		mayHaveDropped = mayHaveDropped || len(events) >= cap(events)-1
		s.observe(event)
		if event.State == zk.StateExpired {
			session = 0
		}
		if len(events) > 0 {
			continue
		}
		current := s.conn.SessionID()
		if mayHaveDropped {
			if session != 0 && session != current {
				announce(zk.StateExpired)
			}
			announce(s.conn.State())
		}
		session, mayHaveDropped = current, false
	}
	s.end()
}

// answered notes a successful write or Sync. It counts for the current session
// even if it ran under an earlier one, for then the current one is younger.
func (s *session) answered(sent time.Duration) {
	s.lock()
	defer s.mu.Unlock()
	s.keeper.Renew(sent)
}

// tend ends or renews the open leases as is due, and sets the timer.
func (s *session) tend() {
	now := s.now()
	if now >= s.keeper.Deadline() {
		s.keeper.Lapse()
	}
	if !s.keeper.Held() {
		if s.timer != nil {
			s.timer.Stop()
		}
		return
	}
	wake := s.keeper.Deadline()
	if due := max(s.keeper.RenewalDue(), s.notBefore); now < due {
		wake = min(wake, due)
	} else if !s.renewing {
		s.renewing = true
		s.notBefore = now + s.keeper.RenewalInterval()/4
		go s.renew(now)
	}
	if s.timer == nil {
		s.timer = time.AfterFunc(wake-now, s.ring)
	} else {
		s.timer.Reset(wake - now)
	}
}

func (s *session) ring() {
	s.lock()
	defer s.mu.Unlock()
	s.tend()
}

func (s *session) renew(sent time.Duration) {
	if _, err := s.conn.Sync(lease.RenewalPath); err == nil {
		s.answered(sent)
	}
	s.lock()
	defer s.mu.Unlock()
	s.renewing = false
	s.tend()
}

func (s *session) end() {
	s.lock()
	defer s.mu.Unlock()
	s.keeper.Close()
	s.tend()
}

// adopt notes a new socket or none, or closes it and returns false after hangUp.
func (s *session) adopt(socket net.Conn) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.socket = socket; s.hungUp && socket != nil {
		socket.Close()
	}
	return !s.hungUp
}

func (s *session) Close() {
	s.end()
	s.conn.Close()
	// On a silent link go-zookeeper would keep its socket, goroutines and
	// watches for up to seven session timeouts more.
	s.hangUp()
}

// abandon is Close for a connection that has no session. go-zookeeper stops at
// once only if it is between two attempts.
func (s *session) abandon() {
	s.hangUp()
	for status := s.Status(); status.State != zk.StateConnecting; status = s.Status() {
		<-status.Changed
	}
	s.Close()
}

// hangUp closes the socket, and fails every later dial.
func (s *session) hangUp() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.hungUp = true; s.socket != nil {
		s.socket.Close()
	}
}

func (s *session) SessionID() int64 { return s.conn.SessionID() }

func (s *session) State() zk.State { return s.conn.State() }

func (s *session) Status() Status {
	s.lock()
	defer s.mu.Unlock()
	return Status(s.keeper.Status())
}

func (s *session) SessionEvents(ctx context.Context) iter.Seq[zk.Event] {
	s.lock()
	defer s.mu.Unlock()
	return s.keeper.Events(ctx)
}

func (s *session) Lease(session int64) (context.Context, context.CancelCauseFunc) {
	s.lock()
	defer s.mu.Unlock()
	l := s.keeper.Open(session, s.now())
	s.tend()
	return l.Context, func(cause error) {
		s.lock()
		defer s.mu.Unlock()
		s.keeper.Release(l, cause)
		s.tend()
	}
}

func (s *session) UniqueID() string {
	s.lock()
	defer s.mu.Unlock()
	return s.keeper.UniqueID()
}

package zkclient

import (
	"context"
	"errors"
	"iter"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/lease"
	"github.com/zksim/zksim/internal/memo"
	"github.com/zksim/zksim/internal/transport"
)

// session follows a *zk.Conn's state, and sends the heartbeats that its leases need.
type session struct {
	origin    time.Time
	chroot    string
	connector *transport.Connector // nil behind Wrap
	wrapped   *wrapped             // nil behind Connect
	memo      memo.Memo
	pending   pendingCalls

	mu          sync.Mutex
	conn        *zk.Conn
	keeper      lease.Keeper
	losses      int // connections that have ended
	credentials map[credential]bool

	timer       *time.Timer   // for the next heartbeat or lapse
	timerAt     time.Duration // lease.Never while it is stopped
	inHeartbeat bool          // a heartbeat is out
	retryAt     time.Duration // spaces out heartbeats that fail
}

type credential struct{ scheme, auth string }

func newSession() *session {
	origin := time.Now()
	return &session{
		origin: origin, keeper: lease.NewKeeper(origin), timerAt: lease.Never,
		credentials: make(map[credential]bool),
	}
}

func (s *session) now() time.Duration { return time.Since(s.origin) }

// lock also catches up with the session, since events may trail it.
func (s *session) lock() {
	s.mu.Lock()
	s.keeper.SetSession(s.conn.SessionID())
	if s.wrapped != nil && s.conn.State() == zk.StateHasSession {
		s.keeper.SetTimeout(s.wrapped.granted())
	}
}

// unlock first does what the keeper now asks for: a heartbeat, and a timer.
func (s *session) unlock() {
	defer s.mu.Unlock()
	now := s.now()
	s.keeper.Advance(now)
	wake := s.keeper.WakeAt()
	trip, due := s.keeper.NextHeartbeat()
	due = max(due, s.retryAt)
	switch {
	case s.inHeartbeat:
	case due <= now:
		s.inHeartbeat = true
		go s.heartbeat(trip, s.keeper.Stamp(now), s.losses)
	default:
		wake = min(wake, due)
	}
	s.setTimer(wake, now)
}

func (s *session) setTimer(at, now time.Duration) {
	switch {
	case at == s.timerAt:
	case at == lease.Never:
		s.timer.Stop()
	case s.timer == nil:
		s.timer = time.AfterFunc(at-now, s.timerFired)
	default:
		s.timer.Reset(at - now)
	}
	s.timerAt = at
}

func (s *session) timerFired() {
	s.lock()
	defer s.unlock()
	if s.timerAt <= s.now() {
		s.timerAt = lease.Never
	}
}

func (s *session) heartbeat(trip lease.Trip, stamp lease.Stamp, losses int) {
	answered := s.sendHeartbeat(trip)
	s.lock()
	defer s.unlock()
	s.inHeartbeat = false
	if answered {
		s.keeper.Answered(trip, stamp, s.now())
	} else if losses == s.losses {
		s.retryAt = stamp.Sent + lease.HeartbeatInterval(s.keeper.Timeout())/8
	}
}

func (s *session) sendHeartbeat(trip lease.Trip) bool {
	if s.connector != nil {
		s.connector.SetWaiting(true)
		defer s.connector.SetWaiting(false)
	}
	if trip == lease.Sync {
		_, err := s.conn.Sync(lease.HeartbeatPath)
		return err == nil
	}
	// The leader checks the session first, and a multi that fails is committed like any other.
	results, _ := s.conn.Multi(&zk.CheckVersionRequest{Path: lease.HeartbeatPath, Version: -1})
	return len(results) == 1 && passedSessionCheck(results[0].Error)
}

func passedSessionCheck(err error) bool {
	return err == nil || errors.Is(err, zk.ErrNoNode) || errors.Is(err, zk.ErrNoAuth)
}

// announce is called with s locked.
func (s *session) announce(state zk.State, server string) {
	if s.keeper.State() == zk.StateHasSession && state != zk.StateHasSession {
		s.losses++
	}
	s.retryAt = 0
	s.keeper.Announce(state, server)
}

func (s *session) lossCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.losses
}

func (s *session) end() {
	s.lock()
	defer s.unlock()
	s.keeper.Close()
}

func (s *session) Close() {
	s.end()
	s.conn.Close()
	if s.connector != nil {
		s.connector.Close() // On a silent link go-zookeeper would keep its socket and goroutines.
	}
}

func (s *session) SessionID() int64 { return s.conn.SessionID() }

func (s *session) State() zk.State { return s.conn.State() }

func (s *session) Status() Status {
	s.lock()
	defer s.unlock()
	status := Status(s.keeper.Status())
	status.Chroot = s.chroot
	return status
}

func (s *session) SessionEvents(ctx context.Context) iter.Seq[zk.Event] {
	s.lock()
	defer s.unlock()
	return s.keeper.Events(ctx)
}

func (s *session) Lease(session int64) (context.Context, context.CancelCauseFunc) {
	s.lock()
	defer s.unlock()
	l := s.keeper.Open(session, s.now())
	return l, func(cause error) {
		s.lock()
		defer s.unlock()
		s.keeper.Release(l, cause, s.now())
	}
}

func (s *session) UniqueID() string {
	s.lock()
	defer s.unlock()
	return s.keeper.UniqueID()
}

func (s *session) Memo() *memo.Memo { return &s.memo }

// addAuth gives go-zookeeper each credential once, since it keeps all for ever.
// It notes one only after the reply, and so can miss the next connection.
func (s *session) addAuth(added credential) error {
	s.mu.Lock()
	known := s.credentials[added] && !s.keeper.Closed()
	s.mu.Unlock()
	for !known {
		losses := s.lossCount()
		if err := s.conn.AddAuth(added.scheme, []byte(added.auth)); err != nil {
			return err
		}
		known = losses == s.lossCount()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.credentials[added] = true
	s.keeper.SetIdentified()
	return nil
}

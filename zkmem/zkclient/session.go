package zkclient

import (
	"context"
	"errors"
	"iter"
	"sync"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/bubble"
	"github.com/zksim/zksim/internal/client/flow"
	"github.com/zksim/zksim/internal/client/lease"
	"github.com/zksim/zksim/internal/client/memo"
	"github.com/zksim/zksim/internal/client/transport"
)

// session follows a *zk.Conn's state, and sends the heartbeats that its leases need.
type session struct {
	forRecipes     // memo
	origin         time.Time
	chroot         string
	connector      *transport.Connector // nil behind Wrap
	wrapped        *wrapped             // nil behind Connect
	memo           memo.Memo
	pending        pendingCalls
	sizes          flow.Sizes
	window         *flow.Window
	closing        chan struct{} // full during Close
	mayBeSuspended bool          // its clocks are real
	onGiveUp       func()        // from Connect's context, for calls whose own has none

	mu          sync.Mutex
	conn        *zk.Conn
	keeper      lease.Keeper
	losses      int // connections that have ended
	credentials map[credential]bool

	ephemeralCalls int           // under way
	strictUntil    time.Duration // a lease may be asked for until then

	timer   *time.Timer   // for the next heartbeat or lapse
	timerAt time.Duration // lease.Never while it is stopped
}

type credential struct{ scheme, auth string }

func newSession() *session {
	origin := time.Now()
	s := &session{
		origin: origin, keeper: lease.NewKeeper(origin), timerAt: lease.Never,
		window: flow.NewWindow(), mayBeSuspended: !bubble.Inside(),
		credentials: make(map[credential]bool), closing: make(chan struct{}, 1),
	}
	s.forRecipes, s.memo.Pipelines = &s.memo, true
	return s
}

// now needs s locked.
func (s *session) now() time.Duration { return s.keeper.Now() }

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
	s.keeper.TimeWrites(s.connector != nil && s.connector.TimesWrites())
	if s.keeper.HeartbeatDue() <= now {
		go s.heartbeat(s.keeper.BeginHeartbeat(now))
	}
	wake := min(s.keeper.WakeAt(), s.keeper.HeartbeatDue())
	if s.keeper.IsLeased() && s.mayBeSuspended { // No timer goes by the wall clock, so look at it now and then.
		glance := s.keeper.Timeout() / 20
		wake = min(wake, now.Truncate(glance)+glance)
	}
	if s.keeper.IsLeased() || s.keeper.Wanted() != nil || s.ephemeralCalls > 0 {
		s.strictUntil = now + s.keeper.Timeout()
	}
	s.window.SetStrict(now < s.strictUntil)
	s.setTimer(wake, now)
}

func (s *session) countEphemeralCall(change int) {
	s.lock()
	defer s.unlock()
	s.ephemeralCalls += change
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

func (s *session) heartbeat(trip lease.Trip) {
	if s.connector != nil {
		s.connector.BeginHeartbeat()
	}
	began, pass := time.Now(), s.window.Bypass(flow.Load{Writes: trip != lease.Read})
	answered := s.sendHeartbeat(trip)
	s.window.Leave(pass)
	if s.connector != nil {
		s.connector.EndHeartbeat()
	}
	if answered {
		s.noteAnswer(trip, time.Since(began))
	}
	s.lock()
	defer s.unlock()
	s.keeper.EndHeartbeat(answered, s.now())
}

func (s *session) noteAnswer(trip lease.Trip, took time.Duration) {
	if s.connector != nil && trip == lease.Commit {
		s.connector.Committed(took)
	}
}

func (s *session) sendHeartbeat(trip lease.Trip) bool {
	switch trip {
	case lease.Sync:
		_, err := s.conn.Sync(lease.HeartbeatPath)
		return err == nil
	case lease.Read:
		_, _, err := s.conn.Exists(lease.HeartbeatPath)
		return passedSessionCheck(err)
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
	s.closing <- struct{}{} // go-zookeeper would have a second caller wait on a mutex, which stops a synctest bubble's clock.
	defer func() { <-s.closing }()
	s.end()
	s.window.FailWaiting(zk.ErrConnectionClosed)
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

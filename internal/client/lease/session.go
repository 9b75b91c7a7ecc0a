package lease

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"iter"
	"time"

	"github.com/go-zookeeper/zk"
)

// Status converts to zkclient.Status, where its fields are described.
type Status struct {
	SessionID int64
	State     zk.State
	Timeout   time.Duration
	Closed    bool
	Changed   <-chan struct{}
	Chroot    string
	Anonymous bool
}

// sessionState is the part of a [Keeper] that needs no clock.
type sessionState struct {
	session     int64
	lastSession int64 // the latest that was not zero
	state       zk.State
	timeout     time.Duration // as last granted
	shortest    time.Duration // ever granted to this session
	closed      bool
	identified  bool
	ids         uint64
	changed     chan struct{} // for Status; nil until that is asked for again
	next        *change       // for Events; nil until somebody listens
}

// change is a link in a list that each listener walks at its own pace. Its
// other fields are set before happened is closed.
type change struct {
	happened chan struct{}
	event    zk.Event
	next     *change // nil after the last
}

// Session is the current session's id, or zero.
func (s *sessionState) Session() int64 { return s.session }

// State is the state last announced.
func (s *sessionState) State() zk.State { return s.state }

// Timeout is the session timeout that the server granted.
func (s *sessionState) Timeout() time.Duration { return s.timeout }

// Closed reports whether Close was called.
func (s *sessionState) Closed() bool { return s.closed }

// Status reports the session now.
func (s *sessionState) Status() Status {
	if s.changed == nil {
		s.changed = make(chan struct{})
		if s.closed {
			close(s.changed)
		}
	}
	return Status{
		SessionID: s.session, State: s.state, Timeout: s.timeout, Closed: s.closed,
		Changed: s.changed, Anonymous: !s.identified,
	}
}

// SetIdentified notes that the client has, or may have, credentials.
func (s *sessionState) SetIdentified() { s.identified = true }

func (s *sessionState) setSession(session int64) {
	s.session, s.shortest = session, 0
	if session != 0 {
		s.lastSession = session
	}
}

// SetTimeout notes what a handshake has granted to the current session. Members
// may grant different timeouts, and a new leader goes back to the first, so
// leases go by the shortest.
func (s *sessionState) SetTimeout(timeout time.Duration) {
	s.timeout = timeout
	if s.shortest == 0 || timeout < s.shortest {
		s.shortest = timeout
	}
}

// UniqueID joins a session id, which no other client has, to a counter.
func (s *sessionState) UniqueID() string {
	s.ids++
	var id [16]byte
	binary.BigEndian.PutUint64(id[:], uint64(s.lastSession))
	binary.BigEndian.PutUint64(id[8:], s.ids)
	var text [32]byte
	hex.Encode(text[:], id[:])
	return string(text[:])
}

func (s *sessionState) announce(state zk.State, server string) {
	if s.closed {
		return
	}
	s.setState(state)
	if c := s.next; c != nil {
		s.next = &change{happened: make(chan struct{})}
		c.event, c.next = zk.Event{Type: zk.EventSession, State: state, Server: server}, s.next
		close(c.happened)
	}
}

func (s *sessionState) setState(state zk.State) {
	s.state = state
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

func (s *sessionState) close() {
	if s.closed {
		return
	}
	s.closed = true
	s.setState(zk.StateDisconnected)
	if c := s.next; c != nil {
		c.event = zk.Event{Type: zk.EventSession, State: s.state}
		close(c.happened)
		s.next = nil
	}
}

// Events yields the changes from now on. Ranging over it needs no lock.
func (s *sessionState) Events(ctx context.Context) iter.Seq[zk.Event] {
	if s.next == nil && !s.closed {
		s.next = &change{happened: make(chan struct{})}
	}
	c := s.next
	return func(yield func(zk.Event) bool) {
		for c != nil {
			select {
			case <-c.happened:
			case <-ctx.Done():
			}
			if ctx.Err() != nil {
				return
			}
			event := c.event
			c = c.next
			if !yield(event) {
				return
			}
		}
	}
}

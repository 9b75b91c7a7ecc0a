package zkclient

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/go-zookeeper/zk"
)

// Wrap adapts a connection made elsewhere, and becomes the only reader of its
// events. Close the returned client rather than conn: it ends the leases before
// it ends the session. Status gives timeout until there is a session; from then
// on the client goes by what the server has granted.
//
// Its holds are as safe as those of [Connect], but it cannot mend conn, which
// keeps go-zookeeper's outages. Nor does it see a handshake. So after an expiry,
// or if conn is connected already, the first hold can take 27% of the session
// timeout: call Wrap straight after zk.Connect.
func Wrap(conn *zk.Conn, events <-chan zk.Event, timeout time.Duration) Client {
	if timeout <= 0 {
		panic(fmt.Sprintf("zkclient: Wrap needs a positive session timeout, not %v", timeout))
	}
	if events == nil {
		panic("zkclient: Wrap needs the channel of events that zk.Connect returned")
	}
	s := newSession()
	if state := conn.State(); state == zk.StateDisconnected || state == zk.StateConnecting {
		s.keeper.Dialling(0)
	}
	for len(events) > 0 { // They are history, and would set the state back.
		<-events
	}
	s.conn = conn
	s.wrapped = &wrapped{session: s, events: events, grantedMillis: timeoutField(conn), failed: make(chan int, 1)}
	s.keeper.SetTimeout(timeout)
	s.keeper.SetIdentified() // conn may have been given credentials.
	s.wrapped.announce(conn.State(), conn.Server())
	go s.wrapped.follow()
	return &adapter{session: s, ctx: context.Background()}
}

// wrapped follows a connection through its event channel, which has six slots
// for watch and session events together, and drops what does not fit.
type wrapped struct {
	session       *session
	events        <-chan zk.Event
	grantedMillis *int32
	failed        chan int // has session.losses as of the start of a call that the link then failed

	// As last announced.
	server    string
	sessionID int64
}

// timeoutField finds where conn keeps the timeout that the server has granted. No method gives it.
func timeoutField(conn *zk.Conn) *int32 {
	field := reflect.ValueOf(conn).Elem().FieldByName("sessionTimeoutMs")
	if field.Kind() != reflect.Int32 {
		panic("zkclient: Wrap cannot read the session timeout in this version of go-zookeeper; use Connect")
	}
	return (*int32)(field.Addr().UnsafePointer())
}

// granted is valid once the state has been zk.StateHasSession. go-zookeeper
// writes the field with no lock, but whole, and only with another grant.
//
//go:norace
//go:noinline
func (w *wrapped) granted() time.Duration { return time.Duration(*w.grantedMillis) * time.Millisecond }

func (w *wrapped) announce(state zk.State, server string) {
	s := w.session
	s.lock()
	defer s.unlock()
	if state == zk.StateHasSession {
		s.keeper.SetTimeout(w.granted())
		s.window.SetTimeout(s.keeper.Timeout())
	}
	s.memo.Watches.Distrust() // go-zookeeper only logs that it has failed to set them again.
	w.server = server
	if state == zk.StateExpired {
		w.sessionID = 0
	} else if w.sessionID == 0 {
		w.sessionID = s.keeper.Session()
	}
	s.announce(state, server)
}

// follow passes session events on. A drop leaves the channel full, so looking
// at the connection whenever it has been drained finds whatever was missed.
func (w *wrapped) follow() {
	defer w.session.end()
	mayHaveDropped := len(w.events) == cap(w.events)
	failedAt := -1
	for {
		select {
		case event, open := <-w.events:
			if !open {
				return
			}
			mayHaveDropped = mayHaveDropped || len(w.events) >= cap(w.events)-1
			if event.Type == zk.EventSession {
				w.announce(event.State, event.Server)
			}
		case failedAt = <-w.failed:
		}
		if mayHaveDropped && len(w.events) == 0 {
			// It stays set while a reconnect could have been dropped whole, and left no trace yet.
			mayHaveDropped = !w.catchUp(failedAt)
		}
	}
}

// catchUp announces the changes that the connection shows, and reports whether there were any.
func (w *wrapped) catchUp(failedAt int) bool {
	conn := w.session.conn
	state, announced := conn.State(), w.session.Status().State
	expired := w.sessionID != 0 && w.sessionID != conn.SessionID()
	reconnected := w.server != conn.Server() || failedAt == w.session.lossCount()
	switch {
	case expired:
		w.announce(zk.StateExpired, conn.Server())
	case reconnected && announced == zk.StateHasSession && state == announced:
		w.announce(zk.StateDisconnected, w.server)
	case state == announced:
		return false
	}
	w.announce(state, conn.Server())
	return true
}

// noteFailure has follow look for a reconnect that it was not told of.
func (w *wrapped) noteFailure(losses int) {
	select {
	case w.failed <- losses:
	default:
	}
}

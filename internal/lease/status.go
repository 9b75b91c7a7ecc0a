package lease

import (
	"context"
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
}

// change is a link in a list that each listener walks at its own pace. Its
// other fields are set before happened is closed.
type change struct {
	happened chan struct{}
	event    zk.Event
	next     *change // nil after the last
}

// Session is the current session's id, or zero.
func (k *Keeper) Session() int64 { return k.session }

// State is the state last announced.
func (k *Keeper) State() zk.State { return k.state }

// Timeout is the session timeout that the server granted.
func (k *Keeper) Timeout() time.Duration { return k.timeout }

// Closed reports whether Close was called.
func (k *Keeper) Closed() bool { return k.closed }

// Status reports the session now.
func (k *Keeper) Status() Status {
	return Status{k.session, k.state, k.timeout, k.closed, k.upcoming().happened}
}

// SetSession ends the leases of any other session.
func (k *Keeper) SetSession(session int64) {
	if session == k.session {
		return
	}
	k.session, k.deadline = session, 0
	if session != 0 {
		k.lastSession = session
	}
	k.endTerm(zk.ErrSessionExpired)
}

// SetTimeout notes what a handshake granted. A shorter timeout than before
// applies to the renewals already made.
func (k *Keeper) SetTimeout(timeout time.Duration) {
	k.deadline -= max(0, k.timeout-timeout) * 2 / 3
	k.timeout = timeout
}

// Announce tells listeners of a new state.
func (k *Keeper) Announce(state zk.State, server string) {
	if k.closed {
		return
	}
	k.state = state
	if c := k.next; c != nil {
		k.next = &change{happened: make(chan struct{})}
		c.event, c.next = zk.Event{Type: zk.EventSession, State: state, Server: server}, k.next
		close(c.happened)
	}
}

// Close ends every lease and every listener.
func (k *Keeper) Close() {
	if k.closed {
		return
	}
	k.endTerm(zk.ErrClosing)
	k.closed, k.state = true, zk.StateDisconnected
	if c := k.next; c != nil {
		c.event = zk.Event{Type: zk.EventSession, State: k.state}
		close(c.happened)
		k.next = nil
	}
}

// Events yields the changes from now on. Ranging over it needs no lock.
func (k *Keeper) Events(ctx context.Context) iter.Seq[zk.Event] {
	var c *change
	if !k.closed {
		c = k.upcoming()
	}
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

func (k *Keeper) upcoming() *change {
	if k.next == nil {
		k.next = &change{happened: make(chan struct{})}
		if k.closed {
			close(k.next.happened)
		}
	}
	return k.next
}

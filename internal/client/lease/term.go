package lease

import (
	"context"
	"sync/atomic"
	"time"
)

// term is an unbroken stretch of trust, shared by the leases opened in it.
type term struct {
	ctx    context.Context
	end    context.CancelCauseFunc
	leases int

	origin    time.Time
	wallClock bool // it counts too

	// Holders read these without the keeper's owner.
	until      atomic.Int64
	wallUntil  atomic.Int64 // the same instant by the wall clock, since origin
	slowWrites atomic.Bool
}

func newTerm(c *clock, deadline time.Duration) *term {
	t := &term{origin: c.origin, wallClock: c.watchesWall}
	t.ctx, t.end = context.WithCancelCause(context.Background())
	t.renew(deadline, c.lead, false)
	return t
}

func (t *term) deadline() time.Duration { return time.Duration(t.until.Load()) }

// renew is given how far the wall clock is ahead of the monotonic one.
func (t *term) renew(deadline, lead time.Duration, slowWrites bool) {
	t.until.Store(int64(deadline))
	if t.wallClock {
		t.wallUntil.Store(int64(deadline + lead))
	}
	t.slowWrites.Store(slowWrites)
}

func (t *term) isOverdue(now, lead time.Duration) bool {
	return now >= t.deadline() || t.wallClock && now+lead >= time.Duration(t.wallUntil.Load())
}

func (t *term) lapseCause() error {
	if t.slowWrites.Load() {
		return errSlowWrites
	}
	return ErrLapsed
}

func (t *term) open() *Lease {
	t.leases++
	l := &Lease{term: t}
	l.Context, l.cancel = context.WithCancelCause(t.ctx)
	return l
}

// Lease is one use of a term, as a context. Done and Err look at the clock: in a
// process that was stopped, the holder may run before the overdue timer does.
type Lease struct {
	context.Context
	cancel   context.CancelCauseFunc
	term     *term // nil if it was refused
	released bool
}

func endedLease(cause error) *Lease {
	l := &Lease{released: true}
	l.Context, l.cancel = context.WithCancelCause(context.Background())
	l.cancel(cause)
	return l
}

// Done is closed once the lease has ended.
func (l *Lease) Done() <-chan struct{} {
	l.lapseIfOverdue()
	return l.Context.Done()
}

// Err is nil until the lease has ended.
func (l *Lease) Err() error {
	l.lapseIfOverdue()
	return l.Context.Err()
}

// lapseIfOverdue leaves the very instant of the deadline to the timer, so that
// in a simulation a look at a lease never wakes anybody.
func (l *Lease) lapseIfOverdue() {
	t := l.term
	if t == nil {
		return
	}
	if t.deadline() == Never {
		return
	}
	if now, lead := readClocks(t.origin); t.isOverdue(now-time.Nanosecond, lead) {
		t.end(t.lapseCause())
	}
}

// release reports whether this is the first call.
func (l *Lease) release(cause error) bool {
	if l.released {
		return false
	}
	l.released = true
	l.cancel(cause)
	l.term.leases--
	return true
}

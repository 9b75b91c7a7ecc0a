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

	origin time.Time
	until  atomic.Int64 // read by holders, without the keeper's owner
}

func newTerm(origin time.Time, deadline time.Duration) *term {
	t := &term{origin: origin}
	t.ctx, t.end = context.WithCancelCause(context.Background())
	t.setDeadline(deadline)
	return t
}

func (t *term) deadline() time.Duration { return time.Duration(t.until.Load()) }

func (t *term) setDeadline(at time.Duration) { t.until.Store(int64(at)) }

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
	if deadline := t.deadline(); deadline != Never && time.Since(t.origin) > deadline {
		t.end(ErrLapsed)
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

// Package flow limits what a client has in flight. A session has one connection, so a
// heartbeat waits behind all that was sent before it, and a lease lapses if that takes long.
package flow

import (
	"context"
	"sync/atomic"
	"time"
)

const (
	// These keep one client from filling the 1,000 places past which a server stops reading from any.
	maxReads, maxWrites = 512, 256
	// smallCall is the size up to which only the number of calls counts. They overtake larger ones that wait.
	smallCall = 256
	// maxUnsized is how many reads may be under way whose replies could be of any size.
	maxUnsized = 3
)

// Window belongs to one client.
type Window struct {
	reads, writes lane // of calls
	down, up      lane // of bytes

	timeout             atomic.Int64 // of the session
	readTime, writeTime atomic.Int64 // of a small call with nothing ahead of it
	strict              atomic.Bool
	calls               atomic.Int32 // under way or waiting
	unsized             atomic.Int32
	largest             atomic.Int64 // of the latest replies
}

// NewWindow returns one that starts small enough for a slow link.
func NewWindow() *Window {
	const leastBytes, firstBytes, mostBytes = 8 << 10, 64 << 10, 16 << 20
	return &Window{
		reads:  lane{least: maxReads, limit: maxReads, most: maxReads},
		writes: lane{least: 32, limit: 64, most: maxWrites},
		down:   lane{least: leastBytes, limit: firstBytes, most: mostBytes},
		up:     lane{least: leastBytes, limit: firstBytes, most: mostBytes},
	}
}

// SetTimeout is told the session timeout.
func (w *Window) SetTimeout(timeout time.Duration) { w.timeout.Store(int64(timeout)) }

// target is how long a call should queue. A heartbeat can afford 0.15 T, its own time
// included, and a lane holds up to twice its target.
func (w *Window) target() time.Duration {
	timeout := w.timeout.Load()
	spare := timeout*15/100 - w.writeTime.Load()
	return time.Duration(min(max(spare/2, timeout/200), timeout/25))
}

// SetStrict is told whether a lease is at stake. If none is, only the limits that protect the server apply.
func (w *Window) SetStrict(strict bool) {
	if w.strict.Swap(strict) != strict {
		for _, l := range w.lanes() {
			l.setStrict(strict)
		}
	}
}

// IsStrict is what SetStrict was last told.
func (w *Window) IsStrict() bool { return w.strict.Load() }

// FailWaiting ends the calls that wait for room, since they would fail as one under way has.
func (w *Window) FailWaiting(err error) {
	for _, l := range w.lanes() {
		l.failWaiting(err)
	}
}

func (w *Window) lanes() [4]*lane { return [...]*lane{&w.down, &w.up, &w.reads, &w.writes} }

// Load is what a call puts on the link.
type Load struct {
	Writes bool
	Bytes  int // of a write's request, or of a read's reply
}

// Pass is a call's place in a window.
type Pass struct {
	calls, bytes         *lane // the first is nil for a heartbeat, and the second for any small call
	callShare, byteShare share
	unsized              bool

	enteredAt time.Time     // zero if its time says nothing
	usual     *atomic.Int64 // what its kind takes with nothing ahead
	isAlone   bool          // small, and with nothing ahead
}

// Bypass is Enter for a heartbeat, which never waits.
func (w *Window) Bypass(load Load) Pass { return w.start(w.newPass(load)) }

func (w *Window) newPass(load Load) Pass {
	p := Pass{usual: &w.readTime, isAlone: w.calls.Add(1) == 1 && load.Bytes <= smallCall}
	if load.Writes {
		p.usual = &w.writeTime
	}
	return p
}

func (w *Window) start(p Pass) Pass {
	if w.IsStrict() {
		p.enteredAt = time.Now()
	}
	return p
}

// Enter waits until there is room for a call. Unless it fails, Leave must follow.
func (w *Window) Enter(ctx context.Context, load Load) (p Pass, err error) {
	calls, bytes := &w.reads, &w.down
	if load.Writes {
		calls, bytes = &w.writes, &w.up
	}
	p = w.newPass(load)
	if load.Bytes > smallCall {
		if p.byteShare, err = bytes.enter(ctx, load.Bytes); err != nil {
			w.Leave(p)
			return Pass{}, err
		}
		p.bytes = bytes
	}
	if p.callShare, err = calls.enter(ctx, 1); err != nil {
		w.Leave(p)
		return Pass{}, err
	}
	p.calls = calls
	return w.start(p), nil
}

// TryUnsized is Enter for a read whose reply may be of any size, and is taken to be like the
// latest. If there is no room for that at once, the caller should find the size out.
func (w *Window) TryUnsized() (p Pass, ok bool) {
	p = Pass{unsized: true}
	w.calls.Add(1)
	ok = w.unsized.Add(1) <= maxUnsized
	if guess := int(w.largest.Load()); ok && guess > smallCall {
		p.byteShare, ok = w.down.tryEnter(guess)
		if ok {
			p.bytes = &w.down
		}
	}
	if ok {
		p.callShare, ok = w.reads.tryEnter(1)
	}
	if !ok {
		w.Leave(p)
		return Pass{}, false
	}
	p.calls = &w.reads
	return p, true
}

// Received is told the size of each read's reply.
func (w *Window) Received(bytes int) {
	if largest := w.largest.Load(); bytes > smallCall || largest > smallCall {
		w.largest.Store(max(int64(bytes), largest*7/8))
	}
}

// Leave follows the call's end.
func (w *Window) Leave(p Pass) {
	var queued, target time.Duration
	if !p.enteredAt.IsZero() {
		took := time.Since(p.enteredAt)
		if p.isAlone || int64(took) < p.usual.Load() {
			p.usual.Store(int64(took))
		}
		queued, target = took-time.Duration(p.usual.Load()), w.target()
	}
	w.calls.Add(-1)
	if p.unsized {
		w.unsized.Add(-1)
	}
	if p.calls != nil {
		p.calls.leave(p.callShare, queued, target)
	}
	if p.bytes != nil {
		p.bytes.leave(p.byteShare, queued, target)
	}
}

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

	target  atomic.Int64 // how long a lane's content should take
	unsized atomic.Int32
	largest atomic.Int64 // of the latest replies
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

// SetTimeout is told the session timeout. A heartbeat can afford to wait an eighth of that,
// and a lane holds up to twice its target.
func (w *Window) SetTimeout(timeout time.Duration) { w.target.Store(int64(timeout / 25)) }

// Load is what a call puts on the link.
type Load struct {
	Writes bool
	Bytes  int // of a write's request, or of a read's reply
}

// Pass is a call's place in a window.
type Pass struct {
	calls, bytes         *lane // the second is nil for a small call
	callShare, byteShare share
	unsized              bool
	enteredAt            time.Time // zero if its time says nothing
}

// Enter waits until there is room for a call. Leave must follow.
func (w *Window) Enter(ctx context.Context, load Load) (Pass, error) {
	p, bytes := Pass{calls: &w.reads}, &w.down
	if load.Writes {
		p.calls, bytes = &w.writes, &w.up
	}
	var err error
	if load.Bytes > smallCall {
		if p.byteShare, err = bytes.enter(ctx, load.Bytes); err != nil {
			return Pass{}, err
		}
		p.bytes = bytes
	}
	if p.callShare, err = p.calls.enter(ctx, 1); err != nil {
		p.leaveBytes(0, 0)
		return Pass{}, err
	}
	if load.Writes || p.bytes != nil {
		p.enteredAt = time.Now()
	}
	return p, nil
}

// TryUnsized is Enter for a read whose reply may be of any size, and is taken to be like the
// latest. If there is no room for that at once, the caller should find the size out.
func (w *Window) TryUnsized() (p Pass, ok bool) {
	p = Pass{unsized: true}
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
		w.unsized.Add(-1)
		p.leaveBytes(0, 0)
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
	var took, target time.Duration
	if !p.enteredAt.IsZero() {
		took, target = time.Since(p.enteredAt), time.Duration(w.target.Load())
	}
	if p.unsized {
		w.unsized.Add(-1)
	}
	p.calls.leave(p.callShare, took, target)
	p.leaveBytes(took, target)
}

func (p Pass) leaveBytes(took, target time.Duration) {
	if p.bytes != nil {
		p.bytes.leave(p.byteShare, took, target)
	}
}

// Package logqueue keeps a log that nobody reads from holding up whoever writes to it.
package logqueue

import (
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	capacity = 4 << 20 // bytes
	patience = time.Second
)

// Queue is a writer that never blocks. When it is full it drops whole writes, and says later how many.
type Queue struct {
	ready chan struct{}
	done  chan struct{}

	mu      sync.Mutex
	queued  []byte
	dropped int
	closed  bool
}

// New passes writes on to out, until Close.
func New(out io.Writer) *Queue {
	q := &Queue{ready: make(chan struct{}, 1), done: make(chan struct{})}
	go q.drain(out)
	return q
}

func (q *Queue) Write(line []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.queued) >= capacity {
		q.dropped++
	} else {
		q.queued = append(q.queued, line...)
	}
	q.wake()
	return len(line), nil
}

func (q *Queue) wake() {
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

func (q *Queue) drain(out io.Writer) {
	defer close(q.done)
	for closed := false; !closed; {
		<-q.ready
		var lines []byte
		lines, closed = q.take()
		if len(lines) > 0 {
			_, _ = out.Write(lines) // There is nowhere to say that the log has failed.
		}
	}
}

func (q *Queue) take() (lines []byte, closed bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	lines = q.queued
	if q.dropped > 0 {
		lines = fmt.Appendf(lines, "level=WARN msg=\"the log was read too slowly\" dropped=%d\n", q.dropped)
	}
	q.queued, q.dropped = nil, 0
	return lines, q.closed
}

// Close waits a short time for what is queued to be written.
func (q *Queue) Close() {
	q.mu.Lock()
	q.closed = true
	q.wake()
	q.mu.Unlock()
	select {
	case <-q.done:
	case <-time.After(patience):
	}
}

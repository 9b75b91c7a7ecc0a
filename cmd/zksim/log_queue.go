package main

import (
	"fmt"
	"io"
	"sync"
	"time"
)

const (
	logCapacity = 4 << 20 // bytes
	logPatience = time.Second
)

// logQueue is a writer that never blocks, so that a log which nobody reads holds nobody up.
// When it is full it drops whole writes, and says later how many.
type logQueue struct {
	ready chan struct{}
	done  chan struct{}

	mu      sync.Mutex
	queued  []byte
	dropped int
	closed  bool
}

// newLogQueue passes writes on to out, until Close.
func newLogQueue(out io.Writer) *logQueue {
	q := &logQueue{ready: make(chan struct{}, 1), done: make(chan struct{})}
	go q.drain(out)
	return q
}

func (q *logQueue) Write(line []byte) (int, error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.queued) >= logCapacity {
		q.dropped++
	} else {
		q.queued = append(q.queued, line...)
	}
	q.wake()
	return len(line), nil
}

func (q *logQueue) wake() {
	select {
	case q.ready <- struct{}{}:
	default:
	}
}

func (q *logQueue) drain(out io.Writer) {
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

func (q *logQueue) take() (lines []byte, closed bool) {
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
func (q *logQueue) Close() {
	q.mu.Lock()
	q.closed = true
	q.wake()
	q.mu.Unlock()
	select {
	case <-q.done:
	case <-time.After(logPatience):
	}
}

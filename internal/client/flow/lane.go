package flow

import (
	"container/list"
	"context"
	"sync"
	"time"
)

// lane is a first-come, first-served semaphore whose size follows how long its calls take.
// It always lets one call in, however large.
type lane struct {
	least, most int

	mu      sync.Mutex
	strict  bool // limit applies, and not only most
	limit   int
	used    int
	waiting list.List // of *waiter
}

type waiter struct {
	share    share
	err      error // why it was sent away
	admitted chan struct{}
}

// share is what one call has of a lane.
type share struct {
	size  int
	ahead int // what the lane held once it was in
}

func (l *lane) fits(size int) bool {
	if l.strict {
		return l.used == 0 || l.used+size <= l.limit
	}
	return l.used == 0 || l.used+size <= l.most
}

func (l *lane) setStrict(strict bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.strict = strict
	l.admitWaiting()
}

func (l *lane) failWaiting(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for first := l.waiting.Front(); first != nil; first = l.waiting.Front() {
		w := l.waiting.Remove(first).(*waiter)
		w.err = err
		close(w.admitted)
	}
}

func (l *lane) admit(size int) share {
	l.used += size
	return share{size, l.used}
}

func (l *lane) tryEnter(size int) (share, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.waiting.Len() > 0 || !l.fits(size) {
		return share{}, false
	}
	return l.admit(size), true
}

func (l *lane) enter(ctx context.Context, size int) (share, error) {
	if s, ok := l.tryEnter(size); ok {
		return s, nil
	}
	w := &waiter{share: share{size: size}, admitted: make(chan struct{})}
	l.mu.Lock()
	place := l.waiting.PushBack(w)
	l.admitWaiting()
	l.mu.Unlock()
	select {
	case <-w.admitted:
		return w.share, w.err
	case <-ctx.Done():
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if w.share.ahead > 0 {
		l.used -= size
	}
	l.waiting.Remove(place)
	l.admitWaiting()
	return share{}, ctx.Err()
}

func (l *lane) admitWaiting() {
	for first := l.waiting.Front(); first != nil; first = l.waiting.Front() {
		w := first.Value.(*waiter)
		if !l.fits(w.share.size) {
			return
		}
		l.waiting.Remove(first)
		w.share = l.admit(w.share.size)
		close(w.admitted)
	}
}

// leave resizes the lane, so that what it holds keeps a call queued for about target. A zero target leaves its size alone.
func (l *lane) leave(s share, queued, target time.Duration) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.used -= s.size
	switch {
	case target == 0:
	case queued > 2*target:
		fitting := float64(s.ahead) * float64(target) / float64(queued)
		l.limit = max(l.least, min(l.limit, int(fitting)))
	case queued < target && l.waiting.Len() > 0: // It doubles with each round trip.
		l.limit = min(l.most, l.limit+s.size)
	}
	l.admitWaiting()
}

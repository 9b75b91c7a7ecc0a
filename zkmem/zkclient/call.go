package zkclient

import (
	"errors"
	"io"
	"net"
	"syscall"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/lease"
)

// call runs send, which cannot be interrupted, and waits for it or for a.ctx.
func call[T any](a *adapter, send func() (T, error)) (T, error) {
	var none T
	if err := a.pending.awaitAbandoned(a.ctx); err != nil {
		return none, err
	}
	if a.wrapped != nil {
		send = withFailureReport(a.session, send)
	}
	if a.ctx.Done() == nil {
		result, err := send()
		return result, linkError(err)
	}
	var (
		result T
		err    error
	)
	group, done := a.pending.add(a.ctx), make(chan struct{})
	go func() {
		defer close(done)
		defer a.pending.finish(group)
		result, err = send()
	}()
	select {
	case <-done:
		return result, linkError(err)
	case <-a.ctx.Done():
		a.pending.abandon(group)
		return none, a.ctx.Err()
	}
}

func withFailureReport[T any](s *session, send func() (T, error)) func() (T, error) {
	return func() (T, error) {
		losses := s.lossCount()
		result, err := send()
		if errors.Is(linkError(err), zk.ErrConnectionClosed) {
			s.wrapped.noteFailure(losses)
		}
		return result, err
	}
}

// viaLeader is call for a Sync or a write, which can stand for a heartbeat.
func viaLeader[T any](a *adapter, trip lease.Trip, send func() (T, error)) (T, error) {
	return call(a, func() (T, error) {
		a.lock()
		stamp := a.keeper.Stamp(a.now())
		a.unlock()
		result, err := send()
		if err == nil {
			a.lock()
			defer a.unlock()
			a.keeper.Answered(trip, stamp, a.now())
		}
		return result, err
	})
}

func write[T any](a *adapter, send func() (T, error)) (T, error) {
	return viaLeader(a, lease.Commit, send)
}

// linkError replaces the raw transport error of a failed write.
func linkError(err error) error {
	if err == nil {
		return nil
	}
	_, isNet := errors.AsType[net.Error](err)
	_, isErrno := errors.AsType[syscall.Errno](err)
	if isNet || isErrno || errors.Is(err, io.ErrClosedPipe) || errors.Is(err, io.EOF) {
		return zk.ErrConnectionClosed
	}
	return err
}

package zkclient

import (
	"errors"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/bubble"
	"github.com/zksim/zksim/internal/client/flow"
	"github.com/zksim/zksim/internal/client/lease"
	"github.com/zksim/zksim/internal/protocol/proto"
)

// call waits for its turn and for room on the link, and then runs send.
func call[T any](a *adapter, load flow.Load, send func() (T, error)) (none T, _ error) {
	if err := a.pending.awaitAbandoned(a.ctx); err != nil {
		return none, a.giveUp(err)
	}
	pass, err := a.window.Enter(a.ctx, load)
	if err != nil {
		return none, a.giveUp(err)
	}
	return await(a, pass, send)
}

// await runs send, which cannot be interrupted, and waits for it or for a.ctx.
func await[T any](a *adapter, pass flow.Pass, send func() (T, error)) (none T, _ error) {
	if a.wrapped != nil {
		send = withFailureReport(a.session, send)
	}
	if a.ctx.Done() == nil {
		result, err := send()
		a.leave(pass, err)
		return result, callError(err)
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
		a.leave(pass, err)
	}()
	select {
	case <-done:
		return result, callError(err)
	case <-a.ctx.Done():
		a.pending.abandon(group)
		return none, a.giveUp(a.ctx.Err())
	}
}

// giveUp tells a simulation of a call that ends with no answer, and returns err.
func (a *adapter) giveUp(err error) error {
	if listen := bubble.GiveUpListener(a.ctx); listen != nil {
		listen()
	} else if a.onGiveUp != nil {
		a.onGiveUp()
	}
	return err
}

func (s *session) leave(pass flow.Pass, err error) {
	if errors.Is(err, zk.ErrNoServer) {
		s.window.FailWaiting(err)
	}
	s.window.Leave(pass)
}

func withFailureReport[T any](s *session, send func() (T, error)) func() (T, error) {
	return func() (T, error) {
		losses := s.lossCount()
		result, err := send()
		if errors.Is(callError(err), zk.ErrConnectionClosed) {
			s.wrapped.noteFailure(losses)
		}
		return result, err
	}
}

// reply is what a read brings back.
type reply uint8

const (
	shortReply reply = iota
	dataReply
	childrenReply
)

// load is that of the reply, for a node of some size.
func (r reply) load(size flow.Size) flow.Load {
	const usualName = 64
	if r == childrenReply {
		return flow.Load{Bytes: usualName * int(size.Children)}
	}
	return flow.Load{Bytes: int(size.Data)}
}

func sizeOf(stat *zk.Stat) flow.Size {
	return flow.Size{Data: stat.DataLength, Children: stat.NumChildren}
}

func (s *session) noteSize(path string, size flow.Size) {
	if s.window.IsStrict() {
		s.sizes.Note(path, size)
	}
}

// callSized is call for a read whose reply may be long. While a lease is at stake, only
// a few go out on trust. The others first ask how long theirs will be.
func callSized[T any](a *adapter, path string, kind reply, send func() (T, error)) (none T, _ error) {
	if kind == shortReply || !a.window.IsStrict() {
		return call(a, flow.Load{}, send)
	}
	if size, known := a.sizes.Of(path); known {
		return call(a, kind.load(size), send)
	}
	if err := a.pending.awaitAbandoned(a.ctx); err != nil {
		return none, a.giveUp(err)
	}
	if pass, ok := a.window.TryUnsized(); ok {
		return await(a, pass, send)
	}
	_, stat, err := a.Exists(path)
	switch {
	case err == nil:
		return call(a, kind.load(sizeOf(stat)), send)
	case proto.TroubleOf(err) == proto.Lasting: // The read itself will say so.
		return call(a, flow.Load{}, send)
	}
	return none, err
}

// viaLeader is call for a Sync or a write, which can stand for a heartbeat.
func viaLeader[T any](a *adapter, trip lease.Trip, size int, send func() (T, error)) (T, error) {
	return call(a, flow.Load{Writes: true, Bytes: size}, func() (T, error) {
		a.lock()
		stamp := a.keeper.Stamp(a.now())
		a.unlock()
		result, err := send()
		if err == nil {
			a.lock()
			defer a.unlock()
			now := a.now()
			a.noteAnswer(trip, now-stamp.Sent)
			a.keeper.Answered(trip, stamp, now)
		}
		return result, err
	})
}

// write is given the length of the request's paths and data.
func write[T any](a *adapter, size int, send func() (T, error)) (T, error) {
	return viaLeader(a, lease.Commit, size, send)
}

// writeEphemeral is write for a node on which a lease may follow. Its answer comes behind
// all that was sent before, so if the window is strict from now on, no lease meets a backlog.
func writeEphemeral[T any](a *adapter, isEphemeral bool, size int, send func() (T, error)) (T, error) {
	if isEphemeral {
		a.countEphemeralCall(1)
		defer a.countEphemeralCall(-1)
	}
	return write(a, size, send)
}

package zkclient

import (
	"context"
	"errors"
	"io"
	"net"
	"slices"
	"syscall"
	"time"

	"github.com/go-zookeeper/zk"
)

// adapter is a Client on a *zk.Conn, whose calls give up when ctx ends.
type adapter struct {
	*session
	ctx context.Context
}

func (a *adapter) WithContext(ctx context.Context) Conn {
	return &adapter{session: a.session, ctx: ctx}
}

func (a *adapter) Overlap(first, second func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		second()
	}()
	first()
	<-done
}

// call runs send, which cannot be interrupted, and waits for it or for a.ctx.
func call[T any](a *adapter, send func() (T, error)) (T, error) {
	var none T
	if err := a.awaitAbandoned(); err != nil {
		return none, err
	}
	if a.ctx.Done() == nil {
		result, err := send()
		return result, linkError(err)
	}
	var (
		result T
		err    error
	)
	done := make(chan struct{})
	a.mu.Lock()
	a.underWay[done] = a.ctx
	a.mu.Unlock()
	go func() {
		defer close(done)
		result, err = send()
		a.mu.Lock()
		defer a.mu.Unlock()
		delete(a.underWay, done)
	}()
	select {
	case <-done:
		return result, linkError(err)
	case <-a.ctx.Done():
		return none, a.ctx.Err()
	}
}

// awaitAbandoned keeps a call from overtaking one that gave up, which may not
// even be queued yet. Otherwise a clean-up could miss the node it is after.
func (a *adapter) awaitAbandoned() error {
	for a.ctx.Err() == nil {
		done := a.anyAbandoned()
		if done == nil {
			return nil
		}
		select {
		case <-done:
		case <-a.ctx.Done():
		}
	}
	return a.ctx.Err()
}

// anyAbandoned goes by contexts, not by callers' having noticed, which would be a race.
func (s *session) anyAbandoned() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	for done, ctx := range s.underWay {
		if ctx.Err() != nil {
			return done
		}
	}
	return nil
}

// write is call for what passes through the leader, and so renews the lease.
func write[T any](a *adapter, send func() (T, error)) (T, error) {
	return call(a, func() (T, error) {
		sent := a.now()
		result, err := send()
		if err == nil {
			a.answered(sent)
		}
		return result, err
	})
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

// own copies an argument that an abandoned call could read after its return.
func own[T any](a *adapter, argument []T) []T {
	if a.ctx.Done() == nil {
		return argument
	}
	return slices.Clone(argument)
}

func (a *adapter) Create(path string, data []byte, flags int32, acl []zk.ACL) (string, error) {
	data, acl = own(a, data), own(a, acl)
	return write(a, func() (string, error) { return a.conn.Create(path, data, flags, acl) })
}

func (a *adapter) CreateContainer(path string, data []byte, flags int32, acl []zk.ACL) (string, error) {
	data, acl = own(a, data), own(a, acl)
	return write(a, func() (string, error) { return a.conn.CreateContainer(path, data, flags, acl) })
}

func (a *adapter) CreateTTL(path string, data []byte, flags int32, acl []zk.ACL, ttl time.Duration) (string, error) {
	data, acl = own(a, data), own(a, acl)
	return write(a, func() (string, error) { return a.conn.CreateTTL(path, data, flags, acl, ttl) })
}

func (a *adapter) CreateProtectedEphemeralSequential(path string, data []byte, acl []zk.ACL) (string, error) {
	data, acl = own(a, data), own(a, acl)
	return write(a, func() (string, error) { return a.conn.CreateProtectedEphemeralSequential(path, data, acl) })
}

func (a *adapter) Delete(path string, version int32) error {
	_, err := write(a, func() (struct{}, error) { return struct{}{}, a.conn.Delete(path, version) })
	return err
}

func (a *adapter) Set(path string, data []byte, version int32) (*zk.Stat, error) {
	data = own(a, data)
	return write(a, func() (*zk.Stat, error) { return a.conn.Set(path, data, version) })
}

func (a *adapter) SetACL(path string, acl []zk.ACL, version int32) (*zk.Stat, error) {
	acl = own(a, acl)
	return write(a, func() (*zk.Stat, error) { return a.conn.SetACL(path, acl, version) })
}

func (a *adapter) Multi(ops ...any) ([]zk.MultiResponse, error) {
	ops = slices.Clone(ops)
	for i, op := range ops {
		switch op := op.(type) {
		case *zk.CreateRequest:
			ops[i] = &zk.CreateRequest{Path: op.Path, Data: own(a, op.Data), Acl: own(a, op.Acl), Flags: op.Flags}
		case *zk.SetDataRequest:
			ops[i] = &zk.SetDataRequest{Path: op.Path, Data: own(a, op.Data), Version: op.Version}
		case *zk.DeleteRequest:
			ops[i] = new(*op)
		case *zk.CheckVersionRequest:
			ops[i] = new(*op)
		}
	}
	return write(a, func() ([]zk.MultiResponse, error) { return a.conn.Multi(ops...) })
}

func (a *adapter) Sync(path string) (string, error) {
	return write(a, func() (string, error) { return a.conn.Sync(path) })
}

func (a *adapter) AddAuth(scheme string, auth []byte) error {
	auth = slices.Clone(auth) // go-zookeeper keeps it, to send after each reconnect.
	_, err := call(a, func() (struct{}, error) { return struct{}{}, a.conn.AddAuth(scheme, auth) })
	return err
}

type reading[T any] struct {
	value T
	stat  *zk.Stat
	watch <-chan zk.Event
}

func read[T any](a *adapter, path string, send func(string) (T, *zk.Stat, error)) (T, *zk.Stat, error) {
	r, err := call(a, func() (reading[T], error) {
		value, stat, err := send(path)
		return reading[T]{value: value, stat: stat}, err
	})
	return r.value, r.stat, err
}

func watch[T any](a *adapter, w watched, send func(string) (T, *zk.Stat, <-chan zk.Event, error)) (T, *zk.Stat, <-chan zk.Event, error) {
	r, err := call(a, func() (reading[T], error) {
		done := a.watches.expect(w)
		value, stat, events, err := send(w.path)
		done(err == nil)
		return reading[T]{value, stat, events}, err
	})
	return r.value, r.stat, r.watch, err
}

func (a *adapter) Exists(path string) (bool, *zk.Stat, error) {
	return read(a, path, a.conn.Exists)
}

func (a *adapter) ExistsW(path string) (bool, *zk.Stat, <-chan zk.Event, error) {
	return watch(a, watched{path: path}, a.conn.ExistsW)
}

func (a *adapter) Get(path string) ([]byte, *zk.Stat, error) {
	return read(a, path, a.conn.Get)
}

func (a *adapter) GetW(path string) ([]byte, *zk.Stat, <-chan zk.Event, error) {
	return watch(a, watched{path: path}, a.conn.GetW)
}

func (a *adapter) Children(path string) ([]string, *zk.Stat, error) {
	return read(a, path, a.conn.Children)
}

func (a *adapter) ChildrenW(path string) ([]string, *zk.Stat, <-chan zk.Event, error) {
	return watch(a, watched{path: path, children: true}, a.conn.ChildrenW)
}

func (a *adapter) GetACL(path string) ([]zk.ACL, *zk.Stat, error) {
	return read(a, path, a.conn.GetACL)
}

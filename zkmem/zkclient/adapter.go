package zkclient

import (
	"context"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/flow"
	"github.com/zksim/zksim/internal/client/lease"
	"github.com/zksim/zksim/internal/protocol/proto"
)

// adapter is a Client on a *zk.Conn, whose calls give up when ctx ends.
type adapter struct {
	*session
	ctx context.Context
}

func (a *adapter) WithContext(ctx context.Context) Conn {
	return &adapter{session: a.session, ctx: ctx}
}

// cloneArg copies an argument that an abandoned call could read after its return.
func cloneArg[T any](a *adapter, argument []T) []T {
	if a.ctx.Done() == nil {
		return argument
	}
	return slices.Clone(argument)
}

func isEphemeral(flags int32) bool { return flags&^zk.FlagSequence == zk.FlagEphemeral }

func (a *adapter) Create(path string, data []byte, flags int32, acl []zk.ACL) (string, error) {
	data, acl = cloneArg(a, data), cloneArg(a, acl)
	return writeEphemeral(a, isEphemeral(flags), len(path)+len(data), func() (string, error) { return a.conn.Create(path, data, flags, acl) })
}

func (a *adapter) CreateContainer(path string, data []byte, flags int32, acl []zk.ACL) (string, error) {
	data, acl = cloneArg(a, data), cloneArg(a, acl)
	return write(a, len(path)+len(data), func() (string, error) { return a.conn.CreateContainer(path, data, flags, acl) })
}

func (a *adapter) CreateTTL(path string, data []byte, flags int32, acl []zk.ACL, ttl time.Duration) (string, error) {
	data, acl = cloneArg(a, data), cloneArg(a, acl)
	return write(a, len(path)+len(data), func() (string, error) { return a.conn.CreateTTL(path, data, flags, acl, ttl) })
}

func (a *adapter) CreateProtectedEphemeralSequential(path string, data []byte, acl []zk.ACL) (string, error) {
	data, acl = cloneArg(a, data), cloneArg(a, acl)
	return writeEphemeral(a, true, len(path)+len(data), func() (string, error) { return a.conn.CreateProtectedEphemeralSequential(path, data, acl) })
}

func (a *adapter) Delete(path string, version int32) error {
	_, err := write(a, len(path), func() (struct{}, error) { return struct{}{}, a.conn.Delete(path, version) })
	return err
}

func (a *adapter) Set(path string, data []byte, version int32) (*zk.Stat, error) {
	data = cloneArg(a, data)
	return write(a, len(path)+len(data), func() (*zk.Stat, error) { return a.conn.Set(path, data, version) })
}

func (a *adapter) SetACL(path string, acl []zk.ACL, version int32) (*zk.Stat, error) {
	acl = cloneArg(a, acl)
	return write(a, len(path), func() (*zk.Stat, error) { return a.conn.SetACL(path, acl, version) })
}

func (a *adapter) Multi(ops ...any) ([]zk.MultiResponse, error) {
	ops = slices.Clone(ops)
	size, ephemeral := 0, false
	for i, op := range ops {
		switch op := op.(type) {
		case *zk.CreateRequest:
			ops[i] = &zk.CreateRequest{Path: op.Path, Data: cloneArg(a, op.Data), Acl: cloneArg(a, op.Acl), Flags: op.Flags}
			ephemeral = ephemeral || isEphemeral(op.Flags)
			size += len(op.Path) + len(op.Data)
		case *zk.SetDataRequest:
			ops[i] = &zk.SetDataRequest{Path: op.Path, Data: cloneArg(a, op.Data), Version: op.Version}
			size += len(op.Path) + len(op.Data)
		case *zk.DeleteRequest:
			ops[i] = new(*op)
			size += len(op.Path)
		case *zk.CheckVersionRequest:
			ops[i] = new(*op)
			size += len(op.Path)
		}
	}
	results, err := writeEphemeral(a, ephemeral, size, func() ([]zk.MultiResponse, error) { return a.conn.Multi(ops...) })
	for i := range results {
		results[i].Error = proto.Named(results[i].Error)
		if create, ok := ops[i].(*zk.CreateRequest); ok && err == nil {
			a.noteSize(results[i].String, flow.Size{Data: int32(len(create.Data))})
		}
	}
	return results, err
}

func (a *adapter) Sync(path string) (string, error) {
	synced, err := viaLeader(a, lease.Sync, len(path), func() (string, error) { return a.conn.Sync(path) })
	if err != nil {
		return synced, err
	}
	a.mu.Lock()
	wanted := a.keeper.Wanted()
	a.mu.Unlock()
	return synced, lease.AwaitWanted(a.ctx, wanted)
}

func (a *adapter) AddAuth(scheme string, auth []byte) error {
	added := credential{scheme, string(auth)}
	_, err := call(a, flow.Load{}, func() (struct{}, error) { return struct{}{}, a.addAuth(added) })
	return err
}

type readResult[T any] struct {
	value T
	stat  *zk.Stat
	watch <-chan zk.Event
}

func read[T any](a *adapter, path string, kind reply, send func(string) (T, *zk.Stat, error)) (T, *zk.Stat, error) {
	r, err := callSized(a, path, kind, func() (readResult[T], error) {
		value, stat, err := send(path)
		return readResult[T]{value: value, stat: stat}, err
	})
	a.noteReply(path, kind, r.stat)
	return r.value, r.stat, err
}

func readAndWatch[T any](a *adapter, path string, kind reply, send func(string) (T, *zk.Stat, <-chan zk.Event, error)) (T, *zk.Stat, <-chan zk.Event, error) {
	r, err := callSized(a, path, kind, func() (readResult[T], error) {
		value, stat, events, err := send(path)
		return readResult[T]{value, stat, events}, err
	})
	a.noteReply(path, kind, r.stat)
	return r.value, r.stat, r.watch, err
}

func (a *adapter) noteReply(path string, kind reply, stat *zk.Stat) {
	if stat == nil || stat.Czxid == 0 { // The node is not there.
		return
	}
	a.noteSize(path, sizeOf(stat))
	if kind != shortReply {
		a.window.Received(kind.load(sizeOf(stat)).Bytes)
	}
}

func (a *adapter) Exists(path string) (bool, *zk.Stat, error) {
	return read(a, path, shortReply, a.conn.Exists)
}

func (a *adapter) ExistsW(path string) (bool, *zk.Stat, <-chan zk.Event, error) {
	return readAndWatch(a, path, shortReply, a.conn.ExistsW)
}

func (a *adapter) Get(path string) ([]byte, *zk.Stat, error) {
	return read(a, path, dataReply, a.conn.Get)
}

func (a *adapter) GetW(path string) ([]byte, *zk.Stat, <-chan zk.Event, error) {
	return readAndWatch(a, path, dataReply, a.conn.GetW)
}

func (a *adapter) Children(path string) ([]string, *zk.Stat, error) {
	return read(a, path, childrenReply, a.conn.Children)
}

func (a *adapter) ChildrenW(path string) ([]string, *zk.Stat, <-chan zk.Event, error) {
	return readAndWatch(a, path, childrenReply, a.conn.ChildrenW)
}

func (a *adapter) GetACL(path string) ([]zk.ACL, *zk.Stat, error) {
	return read(a, path, shortReply, a.conn.GetACL)
}

package fake

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/client/lease"
	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/server/core"
)

// sendable is go-zookeeper's own check of a path, which is laxer than the server's.
func sendable(path string, sequential bool) bool {
	if path == "" || path[0] != '/' {
		return false
	}
	start := 1
	for i, r := range path {
		if r < 0x20 || r >= 0x7f && (r <= 0x9f || r >= 0xf000 && r <= 0xf8ff || r >= 0xfff0 && r < 0xffff) {
			return false
		}
		if r == '/' && i > 0 {
			if !core.ValidName(path[start:i]) {
				return false
			}
			start = i + 1
		}
	}
	return core.ValidName(path[start:]) || start == len(path) && (sequential || start == 1)
}

func request(op proto.Op, path string) *call {
	m := newCall()
	m.Req.Op, m.Req.Path = op, path
	return m
}

// exchange makes a call on one path, and picks the result out of a reply
// without error. As in go-zookeeper, a refusal comes with an empty Stat.
func exchange[T any](c *Client, m *call, pick func(*proto.Reply) T) (result T, stat *zk.Stat, watch <-chan zk.Event, err error) {
	if !sendable(m.Req.Path, proto.IsSequential(m.Req.Flags)) {
		return result, nil, nil, zk.ErrInvalidPath
	}
	watches := m.Req.Watch
	if err := c.do(m); err != nil {
		if !watches && (errors.Is(err, zk.ErrNoServer) || errors.Is(err, zk.ErrShortBuffer)) {
			stat = new(zk.Stat)
		}
		return result, stat, nil, err
	}
	defer m.recycle()
	switch {
	case m.Reply.Err == proto.OK:
		if !m.Req.Op.IsCreate() && m.Req.Op != proto.OpDelete {
			stat = new(m.Reply.Stat)
		}
		return pick(&m.Reply), stat, m.watch, nil
	case m.Reply.Err == proto.NoNode && m.Req.Op == proto.OpExists:
		return result, new(zk.Stat), m.watch, nil
	case !watches:
		stat = new(zk.Stat)
	}
	return result, stat, nil, m.Reply.Err.Err()
}

func pickPath(r *proto.Reply) string    { return r.Path }
func pickData(r *proto.Reply) []byte    { return bytes.Clone(r.Data) }
func pickNames(r *proto.Reply) []string { return r.Names }
func pickACL(r *proto.Reply) []zk.ACL   { return slices.Clone(r.ACL) }
func pickOK(*proto.Reply) bool          { return true }

func watching(op proto.Op, path string) *call {
	m := request(op, path)
	m.Req.Watch = true
	return m
}

var openACL = zk.WorldACL(zk.PermAll)

// ownACL copies acl, since a call that gave up may still be on its way.
func ownACL(acl []zk.ACL) []zk.ACL {
	if slices.Equal(acl, openACL) {
		return openACL
	}
	return slices.Clone(acl)
}

func (c *Client) create(op proto.Op, path string, data []byte, flags int32, acl []zk.ACL, ttl time.Duration) (string, error) {
	hasTTL := proto.HasTTL(flags)
	var misuse string
	switch {
	case flags < 0 || flags > zk.FlagPersistentSequentialWithTTL:
		return "", fmt.Errorf("invalid flag value: [%d]", flags)
	case op == proto.OpCreate && hasTTL:
		misuse = "Create with TTL flag disallowed"
	case op == proto.OpCreateContainer && flags != zk.FlagContainer:
		misuse = "CreateContainer requires container flag"
	case op == proto.OpCreateTTL && !hasTTL:
		misuse = "CreateTTL requires TTL flag"
	}
	if misuse != "" && sendable(path, proto.IsSequential(flags)) {
		return "", fmt.Errorf("%s: %w", misuse, zk.ErrInvalidFlags)
	}
	m := request(op, path)
	m.Req.Data, m.Req.Flags, m.Req.ACL, m.Req.TTL = bytes.Clone(data), flags, ownACL(acl), ttl.Milliseconds()
	created, _, _, err := exchange(c, m, pickPath)
	return created, err
}

// Create makes a node and returns its path.
func (c *Client) Create(path string, data []byte, flags int32, acl []zk.ACL) (string, error) {
	return c.create(proto.OpCreate, path, data, flags, acl, 0)
}

// CreateContainer makes a node that goes once it has had children and has none.
func (c *Client) CreateContainer(path string, data []byte, flags int32, acl []zk.ACL) (string, error) {
	return c.create(proto.OpCreateContainer, path, data, flags, acl, 0)
}

// CreateTTL makes a node that goes once it is childless and unchanged for ttl.
func (c *Client) CreateTTL(path string, data []byte, flags int32, acl []zk.ACL, ttl time.Duration) (string, error) {
	return c.create(proto.OpCreateTTL, path, data, flags, acl, ttl)
}

// CreateProtectedEphemeralSequential makes a node whose name starts with an
// id, by which it is found again if the reply is lost. It tries three times.
func (c *Client) CreateProtectedEphemeralSequential(path string, data []byte, acl []zk.ACL) (created string, err error) {
	if !sendable(path, true) {
		return "", zk.ErrInvalidPath
	}
	slash := strings.LastIndexByte(path, '/')
	parent, tag := path[:slash], "_c_"+c.UniqueID()
	for range 3 {
		created, err = c.Create(parent+"/"+tag+"-"+path[slash+1:], data, zk.FlagEphemeralSequential, acl)
		if errors.Is(err, zk.ErrConnectionClosed) {
			siblings, _, err := c.Children(parent)
			if err != nil {
				return "", err
			}
			if i := slices.IndexFunc(siblings, func(name string) bool { return strings.HasPrefix(name, tag) }); i >= 0 {
				return parent + "/" + siblings[i], nil
			}
		} else if !errors.Is(err, zk.ErrSessionExpired) {
			break
		}
	}
	return created, err
}

// Delete removes a node if its version matches, or version is -1.
func (c *Client) Delete(path string, version int32) error {
	m := request(proto.OpDelete, path)
	m.Req.Version = version
	_, _, _, err := exchange(c, m, pickOK)
	return err
}

// Exists reports whether a node is there. As in go-zookeeper, most errors come with true.
func (c *Client) Exists(path string) (bool, *zk.Stat, error) {
	found, stat, _, err := exchange(c, request(proto.OpExists, path), pickOK)
	return found || err != nil && stat != nil, stat, err
}

// ExistsW is Exists with a watch, which is set even if the node is missing.
func (c *Client) ExistsW(path string) (bool, *zk.Stat, <-chan zk.Event, error) {
	return exchange(c, watching(proto.OpExists, path), pickOK)
}

// Get reads a node's data.
func (c *Client) Get(path string) ([]byte, *zk.Stat, error) {
	data, stat, _, err := exchange(c, request(proto.OpGetData, path), pickData)
	return data, stat, err
}

// GetW is Get with a watch.
func (c *Client) GetW(path string) ([]byte, *zk.Stat, <-chan zk.Event, error) {
	return exchange(c, watching(proto.OpGetData, path), pickData)
}

// Set writes a node's data if its version matches, or version is -1.
func (c *Client) Set(path string, data []byte, version int32) (*zk.Stat, error) {
	m := request(proto.OpSetData, path)
	m.Req.Data, m.Req.Version = bytes.Clone(data), version
	_, stat, _, err := exchange(c, m, pickOK)
	return stat, err
}

// Children lists a node's children, in an order that is repeatable but not sorted.
func (c *Client) Children(path string) ([]string, *zk.Stat, error) {
	names, stat, _, err := exchange(c, request(proto.OpGetChildren2, path), pickNames)
	return names, stat, err
}

// ChildrenW is Children with a watch.
func (c *Client) ChildrenW(path string) ([]string, *zk.Stat, <-chan zk.Event, error) {
	return exchange(c, watching(proto.OpGetChildren2, path), pickNames)
}

// GetACL reads a node's ACL.
func (c *Client) GetACL(path string) ([]zk.ACL, *zk.Stat, error) {
	acl, stat, _, err := exchange(c, request(proto.OpGetACL, path), pickACL)
	return acl, stat, err
}

// SetACL replaces a node's ACL if its Aversion matches, or version is -1.
func (c *Client) SetACL(path string, acl []zk.ACL, version int32) (*zk.Stat, error) {
	m := request(proto.OpSetACL, path)
	m.Req.ACL, m.Req.Version = ownACL(acl), version
	_, stat, _, err := exchange(c, m, pickOK)
	return stat, err
}

// Sync brings the client's member up to date with the leader.
func (c *Client) Sync(path string) (string, error) {
	synced, _, _, err := exchange(c, request(proto.OpSync, path), pickPath)
	if err != nil {
		return synced, err
	}
	c.f.loop.Lock()
	wanted := c.f.keeper.Wanted()
	c.f.loop.Unlock()
	return synced, lease.AwaitWanted(c.ctx, wanted)
}

// AddAuth adds an identity, which is sent again after each reconnect.
func (c *Client) AddAuth(scheme string, auth []byte) error {
	if c.ctx.Err() == nil && c.hasCredential(scheme, auth) {
		return nil
	}
	m := request(proto.OpAuth, scheme)
	m.Req.Data = bytes.Clone(auth)
	if err := c.do(m); err != nil {
		return err
	}
	return m.Reply.Err.Err()
}

func (c *Client) hasCredential(scheme string, auth []byte) bool {
	c.f.loop.Lock()
	defer c.f.loop.Unlock()
	same := func(kept proto.Request) bool { return kept.Path == scheme && bytes.Equal(kept.Data, auth) }
	return !c.f.keeper.Closed() && slices.ContainsFunc(c.f.credentials, same)
}

// Multi applies all of ops or none. Each is a *zk.CreateRequest,
// *zk.DeleteRequest, *zk.SetDataRequest or *zk.CheckVersionRequest.
func (c *Client) Multi(ops ...any) ([]zk.MultiResponse, error) {
	m := request(proto.OpMulti, "")
	m.Req.Ops = make([]proto.Request, len(ops))
	for i, op := range ops {
		switch op := op.(type) {
		case *zk.CreateRequest:
			m.Req.Ops[i] = proto.Request{Op: proto.OpCreate, Path: op.Path, Data: bytes.Clone(op.Data), ACL: ownACL(op.Acl), Flags: op.Flags}
		case *zk.SetDataRequest:
			m.Req.Ops[i] = proto.Request{Op: proto.OpSetData, Path: op.Path, Data: bytes.Clone(op.Data), Version: op.Version}
		case *zk.DeleteRequest:
			m.Req.Ops[i] = proto.Request{Op: proto.OpDelete, Path: op.Path, Version: op.Version}
		case *zk.CheckVersionRequest:
			m.Req.Ops[i] = proto.Request{Op: proto.OpCheck, Path: op.Path, Version: op.Version}
		default:
			return nil, fmt.Errorf("unknown operation type %T", op)
		}
	}
	if err := c.do(m); err != nil {
		return nil, err
	}
	defer m.recycle()
	responses := make([]zk.MultiResponse, len(m.Reply.Results))
	for i := range responses {
		switch result := &m.Reply.Results[i]; result.Op {
		case proto.OpCreate:
			responses[i].String = result.Path
		case proto.OpSetData:
			responses[i].Stat = new(result.Stat)
		case proto.OpError:
			responses[i].Error = result.Err.Err()
		case proto.OpCreate2: // go-zookeeper cannot read a container's result, though the multi applied.
			return responses[:i], zk.ErrAPIError
		}
	}
	return responses, m.Reply.Failure().Err()
}

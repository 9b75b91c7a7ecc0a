package core

import (
	"math"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/protocol/proto"
)

// MaxTTL is the longest life of a TTL node, in milliseconds.
const MaxTTL = 1<<40 - 1

// change is one event that a write causes, for whoever watches.
type change struct {
	event zk.EventType
	path  string
	acl   []zk.ACL // a watcher needs READ in it
	zxid  int64
}

// txn is one write in progress. An operation checks first and changes second,
// so one that fails leaves nothing to undo.
type txn struct {
	tree     *Tree
	zxid     int64
	millis   int64
	session  int64     // of a client's write
	identity *identity // likewise
	noTTL    bool
	changes  []change
	edits    []edit // if a member lags
	// A stored sequence counter sticks at its maximum, but wraps within a multi.
	wrapped map[string]int32
}

// restart readies tx for the next write, and keeps its buffers.
func (tx *txn) restart(tree *Tree, zxid, millis int64) {
	tx.tree, tx.zxid, tx.millis = tree, zxid, millis
	tx.changes, tx.edits, tx.wrapped = tx.changes[:0], tx.edits[:0], nil
}

func (tx *txn) apply(req *proto.Request, reply *proto.Reply) {
	switch req.Op {
	case proto.OpDelete:
		reply.Err = tx.delete(req)
	case proto.OpSetData:
		reply.Err = tx.setData(req, reply)
	case proto.OpSetACL:
		reply.Err = tx.setACL(req, reply)
	case proto.OpCheck:
		_, reply.Err = tx.lookUp(req, zk.PermRead)
	case proto.OpReconfig:
		reply.Err = proto.ReconfigDisabled
	case proto.OpMalformedWrite:
		reply.Err = proto.MarshallingError
	default:
		reply.Err = tx.create(req, kindOf(req.Op, req.Flags), reply)
	}
}

// multi applies every operation, and reports whether all succeeded. If not,
// the caller discards the tree.
func (tx *txn) multi(req *proto.Request, reply *proto.Reply) bool {
	if slices.ContainsFunc(req.Ops, hasBadMode) {
		reply.Err = proto.MarshallingError
		return false
	}
	reply.Results = make([]proto.Reply, len(req.Ops))
	for i, op := range req.Ops {
		result := &reply.Results[i]
		result.Op = op.Op
		if op.Op.IsCreate() {
			result.Op = opInMulti(&op)
			result.Err = tx.create(&op, kindOf(result.Op, op.Flags), result)
			if result.Op != proto.OpCreate {
				result.Op = proto.OpCreate2
			}
		} else {
			tx.apply(&op, result)
		}
		if result.Err != proto.OK {
			reply.Results = proto.FailedMulti(len(req.Ops), i, result.Err)
			return false
		}
	}
	return true
}

func isMode(flags int32) bool { return flags >= 0 && flags <= zk.FlagPersistentSequentialWithTTL }

// hasBadMode is true of a create that the server fails to decode within a multi.
func hasBadMode(op proto.Request) bool {
	return op.Op.IsCreate() && op.Op != proto.OpCreateTTL && (!isMode(op.Flags) || proto.HasTTL(op.Flags))
}

// opInMulti is the opcode that a create is taken for. In a multi its flags come first.
func opInMulti(op *proto.Request) proto.Op {
	switch {
	case op.Flags == zk.FlagContainer:
		return proto.OpCreateContainer
	case op.Op == proto.OpCreateTTL && !proto.HasTTL(op.Flags):
		return proto.OpCreate
	}
	return op.Op
}

func kindOf(op proto.Op, flags int32) Kind {
	switch {
	case op == proto.OpCreateContainer:
		return Container
	case op == proto.OpCreateTTL:
		return TTL
	case flags == zk.FlagEphemeral || flags == zk.FlagEphemeralSequential:
		return Ephemeral
	}
	return Persistent
}

func (tx *txn) checkMode(req *proto.Request, kind Kind) proto.Code {
	switch {
	case !isMode(req.Flags):
		return proto.BadArguments
	case proto.HasTTL(req.Flags) && tx.noTTL:
		return proto.Unimplemented
	case proto.HasTTL(req.Flags) != (kind == TTL), kind == TTL && (req.TTL < 1 || req.TTL > MaxTTL):
		return proto.BadArguments
	}
	return proto.OK
}

func (tx *txn) create(req *proto.Request, kind Kind, reply *proto.Reply) proto.Code {
	if code := tx.checkMode(req, kind); code != proto.OK {
		return code
	}
	parentPath, ok := parentForWrite(req.Path)
	if !ok {
		return proto.BadArguments
	}
	acl := tx.identity.resolve(req.ACL)
	if acl == nil {
		return proto.InvalidACL
	}
	parent := tx.tree.Get(parentPath)
	if parent == nil {
		return proto.NoNode
	}
	if !tx.identity.may(zk.PermCreate, parent.ACL) {
		return proto.NoAuth
	}
	path, sequence := req.Path, parent.Sequence+tx.wrapped[parentPath]
	if proto.IsSequential(req.Flags) {
		path = withSuffix(path, sequence)
	}
	switch {
	case !ValidPath(path):
		return proto.BadArguments
	case tx.tree.Get(path) != nil:
		return proto.NodeExists
	case parent.Kind == Ephemeral:
		return proto.NoChildrenForEphemerals
	}

	n := &Node{
		Path: path, Data: req.Data, ACL: acl, Kind: kind, rank: listingRank(sequence),
		Czxid: tx.zxid, Mzxid: tx.zxid, Pzxid: tx.zxid, Ctime: tx.millis, Mtime: tx.millis,
	}
	switch kind {
	case Ephemeral:
		n.Owner = tx.session
	case TTL:
		n.TTL, n.ttlFrom = req.TTL, tx.millis+tx.tree.skew
	}
	tx.tree.insert(n)
	if parent.Sequence == math.MaxInt32 {
		if tx.wrapped == nil {
			tx.wrapped = make(map[string]int32)
		}
		tx.wrapped[parentPath]++
	}
	tx.tree.update(parent, func(p *Node) {
		p.children++
		if p.Sequence < math.MaxInt32 {
			p.Sequence++
			p.Pzxid = tx.zxid
		}
	})
	tx.changes = append(tx.changes,
		change{zk.EventNodeCreated, path, acl, tx.zxid}, change{zk.EventNodeChildrenChanged, parent.Path, parent.ACL, tx.zxid})
	reply.Path, reply.Stat = path, n.Stat()
	return proto.OK
}

func (tx *txn) delete(req *proto.Request) proto.Code {
	parentPath, ok := parentForWrite(req.Path)
	if !ok || IsBuiltIn(req.Path) {
		return proto.BadArguments
	}
	parent := tx.tree.Get(parentPath)
	if parent == nil {
		return proto.NoNode
	}
	if !tx.identity.may(zk.PermDelete, parent.ACL) {
		return proto.NoAuth
	}
	n := tx.tree.Get(req.Path)
	switch {
	case n == nil:
		return proto.NoNode
	case !versionMatches(req.Version, n.Version):
		return proto.BadVersion
	case n.children > 0:
		return proto.NotEmpty
	}
	tx.unlink(parent, n)
	return proto.OK
}

// discard deletes n with no checks, for the server's own reasons.
func (tx *txn) discard(n *Node) {
	parentPath, _ := Split(n.Path)
	tx.unlink(tx.tree.Get(parentPath), n)
}

func (tx *txn) unlink(parent, n *Node) {
	tx.tree.unlink(parent, n, tx.zxid)
	tx.changes = append(tx.changes,
		change{zk.EventNodeDeleted, n.Path, n.ACL, tx.zxid}, change{zk.EventNodeChildrenChanged, parent.Path, parent.ACL, tx.zxid})
}

func (tx *txn) setData(req *proto.Request, reply *proto.Reply) proto.Code {
	n, code := tx.lookUp(req, zk.PermWrite)
	if code != proto.OK {
		return code
	}
	n = tx.tree.update(n, func(n *Node) {
		n.Data = req.Data
		n.Mzxid, n.Mtime = tx.zxid, tx.millis
		n.ttlFrom = tx.millis + tx.tree.skew
		n.Version++ // Even for equal bytes.
	})
	tx.changes = append(tx.changes, change{zk.EventNodeDataChanged, n.Path, n.ACL, tx.zxid})
	reply.Stat = n.Stat()
	return proto.OK
}

func (tx *txn) setACL(req *proto.Request, reply *proto.Reply) proto.Code {
	if !ValidPath(req.Path) {
		return proto.BadArguments
	}
	acl := tx.identity.resolve(req.ACL)
	n := tx.tree.Get(req.Path)
	switch {
	case acl == nil:
		return proto.InvalidACL
	case n == nil:
		return proto.NoNode
	case !tx.identity.may(zk.PermAdmin, n.ACL):
		return proto.NoAuth
	case !versionMatches(req.Version, n.Aversion):
		return proto.BadVersion
	}
	n = tx.tree.update(n, func(n *Node) {
		n.ACL = acl
		n.Aversion++
	})
	reply.Stat = n.Stat()
	return proto.OK
}

// lookUp makes the checks that setData and check share.
func (tx *txn) lookUp(req *proto.Request, perm int32) (*Node, proto.Code) {
	n := tx.tree.Get(req.Path)
	switch {
	case n == nil && !ValidPath(req.Path):
		return nil, proto.BadArguments
	case n == nil:
		return nil, proto.NoNode
	case !tx.identity.may(perm, n.ACL):
		return nil, proto.NoAuth
	case !versionMatches(req.Version, n.Version):
		return nil, proto.BadVersion
	}
	return n, proto.OK
}

func versionMatches(wanted, actual int32) bool { return wanted == proto.AnyVersion || wanted == actual }

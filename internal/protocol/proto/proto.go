// Package proto is ZooKeeper's requests and replies as plain Go values: what
// the core takes and gives, the fake builds and the wire codec translates.
package proto

import (
	"math"

	"github.com/go-zookeeper/zk"
)

// MaxPacket is the longest request frame that a server accepts by default (jute.maxbuffer).
const MaxPacket = 1<<20 - 1

// Xids with a fixed meaning.
const (
	EventXid      = -1
	PingXid       = -2
	SetWatchesXid = -8
)

// ProbeXid marks what the transport asks for itself, on a connection of its own. To a server it is like any other.
const ProbeXid = math.MaxInt32

// NoZxid is in the header of a reply or an event that no write stands behind.
const NoZxid = -1

// AnyVersion matches every version.
const AnyVersion = -1

// Request is any request. Only the fields of its Op are set.
type Request struct {
	Xid     int32
	Op      Op
	Path    string // the prefix of GetEphemerals; the scheme of Auth
	Data    []byte // nil and empty differ; the credential of Auth; the token of SASL
	ACL     []zk.ACL
	Version int32
	Flags   int32 // a create mode, the mode of AddWatch or the type of CheckWatches and RemoveWatches
	TTL     int64 // milliseconds
	Watch   bool
	Ops     []Request  // Multi, MultiRead
	Watches *Watches   // SetWatches, SetWatches2
	Hello   *Handshake // Connect
}

// Watches is what a client sends again after a reconnect.
type Watches struct {
	RelativeZxid                              int64
	Data, Exist, Child, Persistent, Recursive []string
}

// Handshake opens or resumes a session, and answers that. In an answer a zero
// SessionID says that the session has expired.
type Handshake struct {
	LastZxid    int64 // in a request only
	Timeout     int32 // milliseconds
	SessionID   int64
	Password    []byte
	HasReadOnly bool // whether the optional last byte is there
	ReadOnly    bool
}

// Reply is any reply, or a watch event. Op says which fields are set; with an
// Err none is.
type Reply struct {
	Xid   int32
	Op    Op // in Results: the type that goes on the wire, OpError for a failure
	Zxid  int64
	Err   Code
	Event zk.EventType // OpEvent, with Path
	Path  string
	Data  []byte
	Stat  zk.Stat
	ACL   []zk.ACL // GetACL; for WhoAmI the identities, with no Perms
	Names []string // children, or the paths of GetEphemerals
	Count int32    // GetAllChildrenNumber
	// Results answers Multi and MultiRead. Err is OK even if a multi failed.
	Results []Reply
	Hello   *Handshake // Connect
}

// Modes of AddWatch.
const (
	WatchPersistent = 0
	WatchRecursive  = 1
)

// Types of CheckWatches and RemoveWatches.
const (
	WatchTypeChild      = 1
	WatchTypeData       = 2
	WatchTypeAny        = 3
	WatchTypePersistent = 4
	WatchTypeRecursive  = 5
)

// FailedMulti is the results of a multi of which one operation has failed.
func FailedMulti(ops, culprit int, cause Code) []Reply {
	results := make([]Reply, ops)
	for i := range results {
		results[i].Op = OpError
		if i > culprit {
			results[i].Err = RuntimeInconsistency
		}
	}
	results[culprit].Err = cause
	return results
}

// HasTTL reports whether a create with these flags makes a TTL node.
func HasTTL(flags int32) bool {
	return flags == zk.FlagTTL || flags == zk.FlagPersistentSequentialWithTTL
}

// IsSequential reports whether a create with these flags adds a suffix.
func IsSequential(flags int32) bool {
	return flags == zk.FlagSequence || flags == zk.FlagEphemeralSequential || flags == zk.FlagPersistentSequentialWithTTL
}

// ForbiddenInPath reports whether a server refuses r in a path. It tests UTF-16
// units, so all beyond the first plane fail.
func ForbiddenInPath(r rune) bool {
	return r < 0x20 || r >= 0x7f && (r <= 0x9f || r >= 0xd800 && r <= 0xf8ff || r >= 0xfff0)
}

// Failure is the reply's error, or that of the operation which failed a multi.
func (r *Reply) Failure() Code {
	if r.Op == OpMulti {
		for i := range r.Results {
			if code := r.Results[i].Err; code != OK {
				return code
			}
		}
	}
	return r.Err
}

// CloseSize is what an ephemeral node adds to the transaction that ends its session.
func CloseSize(path string) int { return 4 + len(path) }

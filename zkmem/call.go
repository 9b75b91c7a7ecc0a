package zkmem

import (
	"bytes"

	"github.com/zksim/zksim/internal/server/server"
)

// Op names a kind of request. The variants of one, such as the four creates,
// share a name.
type Op = server.Op

// The kinds of request.
const (
	OpCreate               Op = "create"
	OpDelete               Op = "delete"
	OpExists               Op = "exists"
	OpGet                  Op = "get"
	OpSet                  Op = "set"
	OpChildren             Op = "children"
	OpGetACL               Op = "getACL"
	OpSetACL               Op = "setACL"
	OpSync                 Op = "sync"
	OpCheck                Op = "check"
	OpMulti                Op = "multi"
	OpMultiRead            Op = "multiRead"
	OpAuth                 Op = "auth"
	OpSASL                 Op = "sasl"
	OpReconfig             Op = "reconfig"
	OpAddWatch             Op = "addWatch"
	OpSetWatches           Op = "setWatches"
	OpCheckWatches         Op = "checkWatches"
	OpRemoveWatches        Op = "removeWatches"
	OpGetEphemerals        Op = "getEphemerals"
	OpGetAllChildrenNumber Op = "getAllChildrenNumber"
	OpWhoAmI               Op = "whoAmI"
	OpClose                Op = "close"
)

// Call is a request that the server answered.
type Call struct {
	Session int64
	Op      Op
	Path    string
	Data    []byte // of a create or set
	Watch   bool
	Ops     []Call // the parts of a multi
	Err     error  // as go-zookeeper would return it

	text string
}

// String gives the request and its answer on one line.
func (c Call) String() string { return c.text }

// Calls returns the requests answered so far, in order, without handshakes and
// heartbeats. It panics unless the server was made with [RecordCalls].
func (s *Server) Calls() []Call {
	calls, recording := s.inner().Inspect().Calls()
	if !recording {
		panic("zkmem: Calls needs a server made with the option RecordCalls")
	}
	return copyCalls(calls)
}

func copyCalls(recorded []server.Call) (calls []Call) {
	for _, c := range recorded {
		calls = append(calls, Call{c.Session, c.Op, c.Path, bytes.Clone(c.Data), c.Watch, copyCalls(c.Ops), c.Err, c.Text})
	}
	return calls
}

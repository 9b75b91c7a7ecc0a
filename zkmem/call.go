package zkmem

import (
	"bytes"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/internal/proto"
)

// Op names a kind of request. The variants of one, such as the four creates,
// share a name.
type Op string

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
	if !s.recording {
		panic("zkmem: Calls needs a server made with the option RecordCalls")
	}
	s.lock()
	defer s.unlock()
	return cloneCalls(s.calls)
}

func cloneCalls(calls []Call) []Call {
	calls = slices.Clone(calls)
	for i, c := range calls {
		calls[i].Data, calls[i].Ops = bytes.Clone(c.Data), cloneCalls(c.Ops)
	}
	return calls
}

func newCall(session int64, req *proto.Request, reply *proto.Reply) Call {
	c := Call{
		Session: session, Op: Op(req.Op.String()), Path: req.Path, Watch: req.Watch,
		Err: failure(reply).Err(), text: requestText(req) + ": " + replyText(reply),
	}
	if req.Op != proto.OpAuth {
		c.Data = req.Data
	}
	for i := range reply.Results {
		c.Ops = append(c.Ops, newCall(session, &req.Ops[i], &reply.Results[i]))
	}
	return c
}

// failure is the reply's error, or that of the operation which failed a multi.
func failure(reply *proto.Reply) proto.Code {
	if reply.Op == proto.OpMulti {
		for i := range reply.Results {
			if code := reply.Results[i].Err; code != proto.OK {
				return code
			}
		}
	}
	return reply.Err
}

func sessionText(session int64) string { return "0x" + strconv.FormatUint(uint64(session), 16) }

// pathText quotes what could pass for something else, or drive a terminal.
func pathText(path string) string {
	if quoted := strconv.Quote(path); path == "" || len(quoted) != len(path)+2 || strings.Contains(path, " ") {
		return quoted
	}
	return path
}

func dataText(data []byte) string {
	const shown = 40
	if len(data) > shown {
		return fmt.Sprintf("%q... (%d bytes)", data[:shown], len(data))
	}
	return strconv.Quote(string(data))
}

func listText[T any](items []T, text func(*T) string) string {
	const shown = 8
	var parts []string
	for i := range items[:min(len(items), shown)] {
		parts = append(parts, text(&items[i]))
	}
	if len(items) > shown {
		parts = append(parts, fmt.Sprintf("and %d more", len(items)-shown))
	}
	return "[" + strings.Join(parts, ", ") + "]"
}

func namesText(names []string) string {
	return listText(names, func(name *string) string { return pathText(*name) })
}

func requestText(req *proto.Request) string {
	words := []string{req.Op.String()}
	note := func(applies bool, word string) {
		if applies {
			words = append(words, word)
		}
	}
	switch req.Op {
	case proto.OpConnect:
		note(req.Hello.SessionID == 0, "for a new session")
		note(req.Hello.SessionID != 0, "to resume the session")
	case proto.OpMulti, proto.OpMultiRead:
		note(true, listText(req.Ops, requestText))
	case proto.OpSetWatches, proto.OpSetWatches2:
		w := req.Watches // Clients send these in map order.
		note(true, namesText(slices.Sorted(slices.Values(slices.Concat(w.Data, w.Exist, w.Child, w.Persistent, w.Recursive)))))
	case proto.OpAuth: // The credential stays out of logs.
		note(true, pathText(req.Path))
	default:
		note(req.Path != "", pathText(req.Path))
		note(len(req.Data) > 0 || req.Op == proto.OpSetData, dataText(req.Data))
		note(req.Watch, "and watch")
		if req.Op.IsCreate() {
			note(req.Flags == zk.FlagEphemeral || req.Flags == zk.FlagEphemeralSequential, "ephemeral")
			note(proto.IsSequential(req.Flags), "sequential")
			note(req.Op == proto.OpCreateContainer, "container")
			note(req.TTL > 0, fmt.Sprintf("ttl=%dms", req.TTL))
		} else {
			note(req.Op.IsWrite() && req.Version != proto.AnyVersion, fmt.Sprintf("if version=%d", req.Version))
		}
	}
	return strings.Join(words, " ")
}

func replyText(reply *proto.Reply) string {
	if code := failure(reply); code != proto.OK {
		return code.String()
	}
	switch {
	case reply.Op == proto.OpEvent:
		return strings.TrimPrefix(reply.Event.String(), "Event") + " " + pathText(reply.Path)
	case reply.Op == proto.OpConnect && reply.Hello.SessionID == 0:
		return "session expired"
	case reply.Op.IsCreate():
		return "created " + pathText(reply.Path)
	case reply.Op == proto.OpGetData:
		return fmt.Sprintf("%s version=%d", dataText(reply.Data), reply.Stat.Version)
	case reply.Op == proto.OpExists:
		return "it exists"
	case reply.Op == proto.OpSetData:
		return fmt.Sprintf("version=%d", reply.Stat.Version)
	case reply.Names != nil:
		return namesText(reply.Names)
	case len(reply.Results) > 0:
		return listText(reply.Results, replyText)
	}
	return "ok"
}

package server

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/protocol/describe"
	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/server/core"
)

// Op names a kind of request.
type Op string

// Effect is what an injected fault does to a request.
type Effect uint8

// The effects, which package zkmem describes.
const (
	LoseRequest Effect = iota + 1
	LoseReply
	ReturnError
	Delay
	ExpireSession
	gated
)

func (e Effect) String() string {
	return [...]string{"no effect", "LoseRequest", "LoseReply", "ReturnError", "Delay", "ExpireSession", "Hold"}[min(e, gated)]
}

// effectWords are the effects' names on the command line and in JSON.
var effectWords = [...]string{"", "lose-request", "lose-reply", "error", "delay", "expire", "hold"}

// Word is e's name on the command line and in JSON. That of no effect is empty.
func Word(e Effect) string { return effectWords[e] }

// Fault is zkmem.Fault.
type Fault struct {
	Op      Op
	Path    string
	Session int64
	Effect  Effect
	Err     error
	Delay   time.Duration
	Skip    int
}

func (f Fault) String() string {
	var fields []string
	if f.Op != "" {
		fields = append(fields, fmt.Sprintf("Op: %q", f.Op))
	}
	if f.Path != "" {
		fields = append(fields, fmt.Sprintf("Path: %q", f.Path))
	}
	if f.Session != 0 {
		fields = append(fields, "Session: "+describe.Session(f.Session))
	}
	if f.Skip != 0 {
		fields = append(fields, fmt.Sprint("Skip: ", f.Skip))
	}
	return f.Effect.String() + "{" + strings.Join(fields, ", ") + "}"
}

func (f Fault) validate() error {
	_, sendable := proto.CodeOf(f.Err)
	switch {
	case f.Effect < LoseRequest || f.Effect >= gated:
		return errors.New("it needs an Effect")
	case (f.Effect == ReturnError) != (f.Err != nil):
		return errors.New("the field Err and the Effect ReturnError go together")
	case f.Err != nil && !sendable:
		return fmt.Errorf("no server sends \"%w\"; for a failed link use LoseRequest or LoseReply", f.Err)
	case (f.Effect == Delay) != (f.Delay > 0):
		return errors.New("a positive Delay and the Effect Delay go together")
	}
	return f.validateFilter()
}

// The kinds of request that a fault can hit.
var (
	opsWithPath = []Op{
		"create", "delete", "exists", "get", "set", "children", "getACL", "setACL", "sync", "check", "multi", "multiRead",
		"addWatch", "checkWatches", "removeWatches", "getEphemerals", "getAllChildrenNumber",
	}
	// Ops has them all. The path of an auth is its scheme.
	Ops = append(slices.Clip(opsWithPath), "auth", "sasl", "reconfig", "setWatches", "whoAmI", "close")
)

// CheckOp refuses a name that is not among Ops.
func CheckOp(op Op) error {
	if !slices.Contains(Ops, op) {
		return fmt.Errorf("there is no op %q; the ops are %v", op, Ops)
	}
	return nil
}

// HasPath reports whether a request of this kind names a node.
func HasPath(op Op) bool { return slices.Contains(opsWithPath, op) }

// validateFilter refuses a fault that no request could match.
func (f Fault) validateFilter() error {
	if err := CheckOp(f.Op); err != nil && f.Op != "" {
		return err
	}
	switch {
	case f.Skip < 0:
		return fmt.Errorf("skip must not be negative, as %d is", f.Skip)
	case f.Path == "" || f.Op == "auth":
		return nil
	case f.Op != "" && !HasPath(f.Op):
		return fmt.Errorf("the op %s has no path", f.Op)
	case f.Path[0] != '/':
		return fmt.Errorf("the path %q does not start with a slash", f.Path)
	}
	return nil
}

func (f *Fault) matches(session int64, req *proto.Request) bool {
	if f.Session != 0 && f.Session != AllSessions && f.Session != session {
		return false
	}
	op := Op(req.Op.String())
	if (f.Op == op || f.Op == "" && op != Op(proto.OpSetWatches.String())) && strings.HasPrefix(req.Path, f.Path) {
		return true
	}
	for i := range req.Ops {
		part := &req.Ops[i]
		if f.matches(session, part) || f.Op == op && strings.HasPrefix(part.Path, f.Path) {
			return true
		}
	}
	return false
}

// refuse answers m with f's error, in the form that a real refusal has.
func (f *Fault) refuse(c *Conn, m *Message) core.Outcome {
	code, _ := proto.CodeOf(f.Err)
	req := &m.Req
	if req.Op == proto.OpExists && code == proto.NoNode { // That answer comes with a watch.
		c.s.cluster.Handle(c.core, req, &m.Reply, c.s.loop.Now())
	}
	m.Reply = proto.Reply{Xid: req.Xid, Op: req.Op, Err: code}
	if code == proto.Throttled && c.Session() != nil { // It has touched the session, and a multi is refused whole.
		c.Heartbeat(c.s.loop.Now())
		return core.Answer
	}
	if req.Op == proto.OpSASL || code == proto.AuthRequired {
		return core.AnswerAndHangUp
	}
	if req.Op == proto.OpMulti && len(req.Ops) > 0 {
		culprit := slices.IndexFunc(req.Ops, func(part proto.Request) bool {
			return f.matches(c.session, &proto.Request{Op: req.Op, Ops: []proto.Request{part}})
		})
		m.Reply.Err, m.Reply.Results = proto.OK, proto.FailedMulti(len(req.Ops), culprit, code)
	}
	return core.Answer
}

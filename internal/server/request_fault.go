package server

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/core"
	"github.com/zksim/zksim/internal/describe"
	"github.com/zksim/zksim/internal/proto"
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
	gated
)

func (e Effect) String() string {
	return [...]string{"no effect", "LoseRequest", "LoseReply", "ReturnError", "Delay", "Hold"}[min(e, gated)]
}

// Fault is zkmem.Fault.
type Fault struct {
	Op      Op
	Path    string
	Session int64
	Effect  Effect
	Err     error
	Delay   time.Duration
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
	return f.Effect.String() + "{" + strings.Join(fields, ", ") + "}"
}

func (f Fault) validate() error {
	_, sendable := proto.CodeOf(f.Err)
	switch {
	case f.Effect < LoseRequest || f.Effect > Delay:
		return errors.New("it needs an Effect")
	case (f.Effect == ReturnError) != (f.Err != nil):
		return errors.New("the field Err and the Effect ReturnError go together")
	case f.Err != nil && !sendable:
		return fmt.Errorf("no server sends \"%w\"; for a failed link use LoseRequest or LoseReply", f.Err)
	case (f.Effect == Delay) != (f.Delay > 0):
		return errors.New("a positive Delay and the Effect Delay go together")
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

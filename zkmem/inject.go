package zkmem

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/proto"
)

// Effect is what an injected fault does to a request.
type Effect uint8

const (
	// LoseRequest breaks the connection before the request is applied.
	LoseRequest Effect = iota + 1
	// LoseReply applies the request, then breaks the connection.
	LoseReply
	// ReturnError answers with Fault.Err, and does not apply the request.
	ReturnError
	// Delay keeps the request, and all behind it, waiting for Fault.Delay.
	Delay
	gated
)

func (e Effect) String() string {
	return [...]string{"no effect", "LoseRequest", "LoseReply", "ReturnError", "Delay", "Hold"}[min(e, gated)]
}

// Fault says which request to hit and how. A zero Op, Path or Session matches
// any. Operations inside a multi match; handshakes and heartbeats do not, nor
// setWatches unless Op names it.
type Fault struct {
	Op      Op
	Path    string // a prefix
	Session int64
	Effect  Effect
	Err     error         // for ReturnError: one that a server can send, such as zk.ErrNoAuth
	Delay   time.Duration // for Delay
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
		fields = append(fields, "Session: "+sessionText(f.Session))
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
	if (f.Op == op || f.Op == "" && op != OpSetWatches) && strings.HasPrefix(req.Path, f.Path) {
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
func (f *Fault) refuse(l *link, m *message) {
	code, _ := proto.CodeOf(f.Err)
	req := &m.req
	if req.Op == proto.OpExists && code == proto.NoNode { // That answer comes with a watch.
		l.s.cluster.Handle(l.conn, req, &m.reply, l.s.now)
	}
	m.reply = proto.Reply{Xid: req.Xid, Op: req.Op, Err: code}
	if req.Op == proto.OpMulti && len(req.Ops) > 0 {
		culprit := slices.IndexFunc(req.Ops, func(part proto.Request) bool {
			return f.matches(l.session, &proto.Request{Op: req.Op, Ops: []proto.Request{part}})
		})
		m.reply.Err, m.reply.Results = proto.OK, proto.FailedMulti(len(req.Ops), culprit, code)
	}
}

type injection struct {
	Fault
	gate *Gate
}

// Inject applies f once, to the next request that matches. The session
// survives a broken connection. Inject panics if f makes no sense.
func (s *Server) Inject(f Fault) {
	if err := f.validate(); err != nil {
		panic(fmt.Sprintf("zkmem: Inject(%v): %v", f, err))
	}
	s.lock()
	defer s.unlock()
	s.injections = append(s.injections, &injection{Fault: f})
}

// Gate keeps one request from the server until the test lets it through.
type Gate struct {
	s        *Server
	reached  chan struct{}
	link     *link
	released bool
}

// Hold stops the next request that matches f, whose Effect must be zero, just
// before the server would take it. All behind it waits too, heartbeats included.
func (s *Server) Hold(f Fault) *Gate {
	if f.Effect != 0 || f.Err != nil || f.Delay != 0 {
		panic(fmt.Sprintf("zkmem: Hold(%v): give only Op, Path and Session", f))
	}
	s.lock()
	defer s.unlock()
	f.Effect = gated
	gate := &Gate{s: s, reached: make(chan struct{})}
	s.injections = append(s.injections, &injection{f, gate})
	return gate
}

// Reached is closed once a request has come to the gate.
func (g *Gate) Reached() <-chan struct{} { return g.reached }

// Release lets the request through, now or when it comes.
func (g *Gate) Release() {
	g.s.lock()
	defer g.s.unlock()
	if !g.released && g.link != nil {
		g.link.hold(false)
	}
	g.released = true
}

func (l *link) hold(held bool) {
	l.held = held
	l.changed()
}

var noFault Fault

// screen spends the first injected fault that m matches. It sets l.held if m is to wait.
func (s *Server) screen(l *link, m *message) *Fault {
	if len(s.injections) == 0 || m.screened || m.heartbeat || m.eof || m.req.Op == proto.OpConnect {
		return &noFault
	}
	i := slices.IndexFunc(s.injections, func(in *injection) bool { return in.matches(l.session, &m.req) })
	if i < 0 {
		return &noFault
	}
	in := s.injections[i]
	s.injections = slices.Delete(s.injections, i, i+1)
	m.screened = true
	switch in.Effect {
	case Delay:
		l.hold(true)
		s.alarms.set(&alarm{ring: func() { l.hold(false) }}, s.now+min(in.Delay, math.MaxInt64-s.now))
	case gated:
		in.gate.link = l
		l.hold(!in.gate.released)
		close(in.gate.reached)
	}
	return &in.Fault
}

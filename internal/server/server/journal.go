package server

import (
	"cmp"
	"context"
	"log/slog"
	"net/netip"
	"time"

	"github.com/zksim/zksim/internal/protocol/describe"
	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/server/core"
)

// traffic is the figures that the four-letter words give, for a connection or a member.
type traffic struct {
	received, sent                    int64
	latest, fastest, slowest, overall time.Duration
}

func (t *traffic) answer(latency time.Duration) {
	if t.received == 0 {
		t.fastest = latency
	}
	t.received++
	t.sent++
	t.latest, t.fastest, t.slowest, t.overall = latency, min(t.fastest, latency), max(t.slowest, latency), t.overall+latency
}

func (t *traffic) average() time.Duration { return t.overall / time.Duration(max(t.received, 1)) }

type connFigures struct {
	traffic
	lastOp   proto.Op
	lastXid  int32
	lastZxid int64
}

// Call is a request that was answered.
type Call struct {
	Session int64
	Op      Op
	Path    string
	Data    []byte
	Watch   bool
	Ops     []Call
	Err     error
	Text    string
}

func newCall(session int64, req *proto.Request, reply *proto.Reply) Call {
	c := Call{
		Session: session, Op: Op(req.Op.String()), Path: req.Path, Watch: req.Watch,
		Err: reply.Failure().Err(), Text: Exchange{Req: req, Reply: reply}.String(),
	}
	if req.Op != proto.OpAuth && req.Op != proto.OpSASL {
		c.Data = req.Data
	}
	for i := range reply.Results {
		c.Ops = append(c.Ops, newCall(session, &req.Ops[i], &reply.Results[i]))
	}
	return c
}

// journal keeps the figures, the record of calls and the log.
type journal struct {
	log       *slog.Logger
	recording bool
	calls     []Call
	members   []traffic
	taps      []func(Exchange)
	harm      error // the first
}

// Exchange is a handshake or a request, heartbeats apart, with what became of it.
type Exchange struct {
	Session int64
	Req     *proto.Request
	Reply   *proto.Reply // nil if a fault kept the request from the server
	Effect  Effect       // of the fault that hit it, if any
}

// String gives the request and its answer on one line.
func (e Exchange) String() string {
	if e.Reply == nil {
		return describe.Request(e.Req)
	}
	return describe.Request(e.Req) + ": " + describe.Reply(e.Reply)
}

func (j *journal) tap(c *Conn, req *proto.Request, reply *proto.Reply) {
	for _, tap := range j.taps {
		tap(Exchange{c.session, req, reply, c.fault.Effect})
	}
}

func (j *journal) refused(from netip.AddrPort, why string) {
	if j.log != nil {
		j.log.Warn("closing connection: "+why, "from", from)
	}
}

func (j *journal) noteHarm(err error) {
	j.harm = cmp.Or(j.harm, err)
	if j.log != nil {
		j.log.Error(err.Error())
	}
}

func (j *journal) noteEvent(c *Conn) {
	c.figures.sent++
	if c.member != core.SideDoor {
		j.members[c.member].sent++
	}
}

// note follows the answer to a request.
func (j *journal) note(c *Conn, m *Message, now time.Duration) {
	c.figures.answer(now - m.Sent)
	if c.member != core.SideDoor {
		j.members[c.member].answer(now - m.Sent)
	}
	c.figures.lastOp, c.figures.lastZxid = m.Req.Op, m.Reply.Zxid
	if m.Req.Xid > 0 {
		c.figures.lastXid = m.Req.Xid
	}
	if m.Background || m.Req.Op == proto.OpPing {
		return
	}
	j.tap(c, &m.Req, &m.Reply)
	if j.recording && m.Req.Op != proto.OpConnect {
		j.calls = append(j.calls, newCall(c.session, &m.Req, &m.Reply))
	}
	if j.log == nil {
		return
	}
	level := slog.LevelDebug
	if m.Req.Op == proto.OpConnect || m.Req.Op == proto.OpClose {
		level = slog.LevelInfo
	}
	if ctx := context.Background(); j.log.Enabled(ctx, level) {
		j.log.Log(ctx, level, describe.Request(&m.Req), "session", describe.Session(c.session), "from", c.from, "reply", describe.Reply(&m.Reply))
	}
}

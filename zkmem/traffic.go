package zkmem

import (
	"context"
	"log/slog"
	"time"

	"github.com/zksim/zksim/internal/core"
	"github.com/zksim/zksim/internal/proto"
)

// traffic is the figures that the four-letter words give, for a link or a member.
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

func (s *Server) countEvent(l *link) {
	l.traffic.sent++
	if l.member != core.SideDoor {
		s.traffic[l.member].sent++
	}
}

// account notes an answered request in the figures, the record and the log.
func (s *Server) account(l *link, m *message) {
	l.traffic.answer(s.now - m.sent)
	if l.member != core.SideDoor {
		s.traffic[l.member].answer(s.now - m.sent)
	}
	l.lastOp, l.lastZxid = m.req.Op, m.reply.Zxid
	if m.req.Xid > 0 {
		l.lastXid = m.req.Xid
	}
	if m.heartbeat {
		return
	}
	if s.recording && m.req.Op != proto.OpConnect {
		s.calls = append(s.calls, newCall(l.session, &m.req, &m.reply))
	}
	if s.log == nil {
		return
	}
	level := slog.LevelDebug
	if m.req.Op == proto.OpConnect || m.req.Op == proto.OpClose {
		level = slog.LevelInfo
	}
	if ctx := context.Background(); s.log.Enabled(ctx, level) {
		s.log.Log(ctx, level, requestText(&m.req), "session", sessionText(l.session), "from", l.from, "reply", replyText(&m.reply))
	}
}

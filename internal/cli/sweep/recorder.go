package sweep

import (
	"fmt"
	"time"
	"unique"

	"github.com/zksim/zksim/internal/protocol/describe"
	"github.com/zksim/zksim/internal/protocol/proto"
	"github.com/zksim/zksim/internal/server/server"
)

const (
	maxRequests = 100_000
	longestCall = 300 // bytes
	// The calls that are kept around each fault, and at the end.
	callsBefore, callsAfter, callsAtEnd = 10, 15, 10
)

// recorder follows a run, under the server's lock.
type recorder struct {
	history        history
	tooLong        bool          // it made more than maxRequests
	sessions       map[int64]int // their numbers in the report, by id
	longestTimeout time.Duration

	seen   int
	kept   []call // near a fault
	recent []call // since the last that is kept
	toKeep int    // further calls, after a fault
}

func newRecorder() *recorder { return &recorder{sessions: make(map[int64]int)} }

type call struct {
	number int
	text   string
}

func (r *recorder) see(e server.Exchange) {
	if r.sessions[e.Session] == 0 {
		r.sessions[e.Session] = len(r.sessions) + 1
	}
	switch {
	case e.Req.Op == proto.OpConnect:
		if hello := e.Reply.Hello; hello != nil {
			r.longestTimeout = max(r.longestTimeout, time.Duration(hello.Timeout)*time.Millisecond)
		}
	case len(r.history) == maxRequests:
		r.tooLong = true
	default:
		r.history = append(r.history, unique.Make(siteOf(e.Req)))
	}
	r.note(e)
}

var marks = map[server.Effect]string{
	server.LoseRequest: "LOST", server.LoseReply: "REPLY LOST", server.ExpireSession: "SESSION EXPIRED",
}

func (r *recorder) note(e server.Exchange) {
	r.seen++
	text := fmt.Sprintf("%4d  session %d  %s", r.seen, r.sessions[e.Session], describe.Shorten(e.String(), longestCall))
	if mark := marks[e.Effect]; mark != "" {
		text += "   <-- " + mark
		r.kept = append(r.kept, last(r.recent, callsBefore)...)
		r.recent, r.toKeep = nil, 1+callsAfter
	}
	if r.toKeep > 0 {
		r.toKeep--
		r.kept = append(r.kept, call{r.seen, text})
	} else {
		r.recent = last(append(r.recent, call{r.seen, text}), max(callsBefore, callsAtEnd))
	}
}

func last(calls []call, count int) []call { return calls[max(len(calls)-count, 0):] }

func (r *recorder) excerpt() (lines []string) {
	previous := 0
	for _, c := range append(r.kept, last(r.recent, callsAtEnd)...) {
		if c.number > previous+1 {
			lines = append(lines, fmt.Sprintf("      (%d left out)", c.number-previous-1))
		}
		lines, previous = append(lines, c.text), c.number
	}
	return lines
}

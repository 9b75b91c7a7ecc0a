package sweep

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"
	"unicode"
	"unique"

	"github.com/zksim/zksim/internal/child"
	"github.com/zksim/zksim/internal/describe"
	"github.com/zksim/zksim/internal/proto"
	"github.com/zksim/zksim/internal/server"
	"github.com/zksim/zksim/zkmem"
)

const (
	maxRequests = 100_000
	keptOutput  = 16 << 10 // bytes, from the end
	longestCall = 300      // bytes
	// The calls that are kept around each fault, and at the end.
	callsBefore, callsAfter, callsAtEnd = 10, 15, 10
	outputPatience                      = 5 * time.Second
)

// Stage is a fresh server, with its control interface.
type Stage struct {
	Server *zkmem.Server
	Env    []string // for the command; the last entry is this stage's alone
	Close  func()
}

// Outcome is what one run did.
type Outcome struct {
	Faults   []Fault // those that fired
	Status   int
	TimedOut bool
	Limit    time.Duration
	Calls    []string // a line each, around the faults and at the end
	Output   string   // the end of standard output and error

	took           time.Duration
	history        history
	tooLong        bool // it made more than maxRequests
	clients        int
	longestTimeout time.Duration // of a session, and its tick
}

func (o *Outcome) failed() bool { return o.Status != 0 || o.TimedOut }

// Ending says how the command failed.
func (o *Outcome) Ending() string {
	if o.TimedOut {
		return fmt.Sprintf("still running after %v", o.Limit)
	}
	return fmt.Sprint("exit status ", o.Status)
}

// run runs the command once. An error is none of the command's doing, or means that it did not start.
func (s *sweep) run(ctx context.Context, faults []Fault, limit time.Duration) (*Outcome, error) {
	stage, err := s.cfg.NewStage()
	if err != nil {
		return nil, err
	}
	srv := (*server.Server)(stage.Server)
	o := &Outcome{Limit: limit}
	rec := recorder{o: o, clients: make(map[int64]int)}
	srv.Tap(rec.see)
	var injections []*server.Injection
	for _, f := range faults {
		injections = append(injections, f.Inject(srv))
	}
	err = s.execute(ctx, stage.Env, o)
	stage.Close()
	for i, injection := range injections {
		if injection.Hit() != nil {
			o.Faults = append(o.Faults, faults[i])
		}
	}
	o.Calls, o.clients = rec.excerpt(), len(rec.clients)
	o.longestTimeout += srv.Config().Tick
	return o, err
}

func (s *sweep) execute(ctx context.Context, env []string, o *Outcome) error {
	// Given a file, the command's end does not wait for whoever else has its output open.
	from, to, err := os.Pipe()
	if err != nil {
		return err
	}
	defer from.Close()
	output := make(chan string)
	go func() {
		var end tail
		_, _ = io.Copy(&end, from) // What has been read is all there is to show.
		output <- end.String()
	}()
	limited, cancel := context.WithTimeout(ctx, o.Limit)
	defer cancel()
	start := time.Now()
	o.Status, err = s.supervisor.Run(limited, child.Command{Args: s.cfg.Command, Env: env, Stdout: to, Stderr: to})
	o.took, o.TimedOut = time.Since(start), o.Status != 0 && limited.Err() != nil
	to.Close()
	_ = from.SetReadDeadline(time.Now().Add(outputPatience)) // Where pipes have no deadline, the read waits.
	o.Output = <-output
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// tail keeps the end of what is written to it.
type tail struct {
	kept  []byte
	total int
}

func (t *tail) Write(p []byte) (int, error) {
	t.total += len(p)
	t.kept = append(t.kept, p...)
	t.kept = t.kept[max(len(t.kept)-keptOutput, 0):]
	return len(p), nil
}

func (t *tail) String() string {
	if t.total > len(t.kept) {
		return fmt.Sprintf("(%d bytes left out)\n%s", t.total-len(t.kept), t.kept)
	}
	return string(t.kept)
}

// printable keeps text from driving a terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// recorder follows a run, under the server's lock.
type recorder struct {
	o       *Outcome
	clients map[int64]int // numbers, by session
	seen    int
	kept    []call // near a fault
	recent  []call // since the last that is kept
	toKeep  int
}

type call struct {
	number int
	text   string
}

func (r *recorder) see(e server.Exchange) {
	if r.clients[e.Session] == 0 {
		r.clients[e.Session] = len(r.clients) + 1
	}
	switch o := r.o; {
	case e.Req.Op == proto.OpConnect:
		if hello := e.Reply.Hello; hello != nil {
			o.longestTimeout = max(o.longestTimeout, time.Duration(hello.Timeout)*time.Millisecond)
		}
	case len(o.history) == maxRequests:
		o.tooLong = true
	default:
		o.history = append(o.history, unique.Make(siteOf(e.Req)))
	}
	r.note(e)
}

var marks = map[server.Effect]string{
	server.LoseRequest: "LOST", server.LoseReply: "REPLY LOST", server.ExpireSession: "SESSION EXPIRED",
}

func (r *recorder) note(e server.Exchange) {
	r.seen++
	text := fmt.Sprintf("%4d  session %d  %s", r.seen, r.clients[e.Session], describe.Shorten(e.String(), longestCall))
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

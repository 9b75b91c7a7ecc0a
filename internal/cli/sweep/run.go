package sweep

import (
	"context"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/zksim/zksim/internal/cli/child"
	"github.com/zksim/zksim/internal/server/server"
	"github.com/zksim/zksim/zkmem"
)

const (
	keptOutput = 16 << 10 // bytes, from the end
	// outputPatience bounds the wait for a pipe that some process out of our reach keeps open.
	outputPatience = 5 * time.Second
)

// Server is a fresh server for one run, with its control interface.
type Server struct {
	ZooKeeper *zkmem.Server
	Env       []string // for the command, as in child.Command
	Close     func()
}

// Outcome is what one run did.
type Outcome struct {
	Faults   []Fault // those that fired
	Status   int
	TimedOut bool
	Limit    time.Duration
	Calls    []string // a line each, around the faults and at the end
	Output   string   // the end of standard output and error

	took          time.Duration
	history       history
	tooLong       bool // it made more than maxRequests
	sessions      int
	longestExpiry time.Duration // the longest session timeout, plus a tick
}

func (o *Outcome) failed() bool { return o.Status != 0 || o.TimedOut }

// Ending says how the command failed.
func (o *Outcome) Ending() string {
	if o.TimedOut {
		return fmt.Sprintf("still running after %v", o.Limit)
	}
	return fmt.Sprint("exit status ", o.Status)
}

// run runs the command once. An error means that it could not start or was interrupted, not that it failed.
func (s *sweep) run(ctx context.Context, faults []Fault, limit time.Duration) (*Outcome, error) {
	fresh, err := s.cfg.NewServer()
	if err != nil {
		return nil, err
	}
	srv := (*server.Server)(fresh.ZooKeeper)
	o := &Outcome{Limit: limit}
	rec := newRecorder()
	srv.Tap(rec.see)
	var injections []*server.Injection
	for _, f := range faults {
		injections = append(injections, f.Inject(srv))
	}
	err = s.execute(ctx, fresh.Env, o)
	fresh.Close()
	for i, injection := range injections {
		if injection.Hit() != nil {
			o.Faults = append(o.Faults, faults[i])
		}
	}
	o.Calls, o.history, o.tooLong = rec.excerpt(), rec.history, rec.tooLong
	o.sessions, o.longestExpiry = len(rec.sessions), rec.longestTimeout+srv.Config().Tick
	return o, err
}

func (s *sweep) execute(ctx context.Context, env []string, o *Outcome) error {
	// With a pipe of our own, Run does not wait for a daemon that has inherited the command's output.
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

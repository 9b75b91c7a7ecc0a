package overlaid

import (
	"context"
	"fmt"
	"net"
	"os"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

type connection interface {
	Exists(path string) (bool, *zk.Stat, error)
	State() zk.State
}

// secondCall is a process that fails, with the line of its second call, if that fails.
type secondCall struct {
	connect          func(*sim.Process) connection
	patience         time.Duration // if not zero, a context ends it
	onlyDisconnected bool
}

func (c secondCall) run(_ *sim.World, p *sim.Process) error {
	conn := c.connect(p)
	if _, _, err := conn.Exists("/first"); err != nil {
		return nil //nolint:nilerr // Only the second call is of interest.
	}
	time.Sleep(time.Second)
	if c.onlyDisconnected {
		time.Sleep(7 * time.Second)
	}
	if isConnected := conn.State() == zk.StateHasSession; isConnected == c.onlyDisconnected {
		return nil
	}
	exists := conn.Exists
	if c.patience > 0 {
		ctx, cancel := context.WithTimeout(context.Background(), c.patience)
		defer cancel()
		exists = p.Client().WithContext(ctx).Exists
	}
	_, _, line, _ := runtime.Caller(0)
	if _, _, err := exists("/second"); err != nil {
		return fmt.Errorf("lost_call_test.go:%d", line+1)
	}
	return nil
}

func ownClient(p *sim.Process) connection { return p.Client() }

func bareClient(p *sim.Process) connection {
	conn, _, _ := zk.Connect(p.Servers(), 10*time.Second, zk.WithLogInfo(false))
	return conn
}

func TestALostCallIsInTheReport(t *testing.T) {
	const (
		swallowed = `exists /second, called at \S+, never reaches a server`
		queued    = `Exists waits in the client, with no working connection`
		givenUp   = `Exists is given up with no answer`
		briefly   = 50 * time.Millisecond
	)
	for name, c := range map[string]struct {
		call    secondCall
		adapter bool
		fault   sim.Fault
		note    string
	}{
		"fake":                      {secondCall{ownClient, 0, false}, false, sim.Partition, swallowed},
		"fake, delayed":             {secondCall{ownClient, briefly, false}, false, sim.Delay, swallowed},
		"fake, paused":              {secondCall{ownClient, 0, false}, false, sim.Pause, swallowed},
		"fake, queued":              {secondCall{ownClient, briefly, true}, false, sim.Partition, swallowed},
		"adapter":                   {secondCall{ownClient, 0, false}, true, sim.Partition, swallowed},
		"adapter, given up":         {secondCall{ownClient, briefly, false}, true, sim.Partition, swallowed},
		"adapter, queued":           {secondCall{ownClient, 0, true}, true, sim.Partition, queued},
		"adapter, queued, given up": {secondCall{ownClient, briefly, true}, true, sim.Partition, givenUp},
		"stock":                     {secondCall{bareClient, 0, false}, false, sim.Partition, swallowed},
		"stock, paused":             {secondCall{bareClient, 0, false}, false, sim.Pause, queued},
		"stock, queued":             {secondCall{bareClient, 0, true}, false, sim.Partition, queued},
	} {
		t.Run(name, func(t *testing.T) {
			options := []sim.Option{sim.Faults(1, c.fault), sim.Ensemble(1), sim.Without(sim.Stalls)}
			if c.adapter {
				options = append(options, sim.StockClient())
			}
			f := mustFail(t, alone(c.call.run), options...)
			report, line := f.String(), strings.TrimPrefix(f.Err.Error(), "process a: ")
			isSent := c.fault == sim.Pause && strings.Contains(report, "exists /second  ("+line) // It may get out as the pause ends.
			if !isSent && !regexp.MustCompile(`# a: `+c.note+`  \(`+line+`\)`).MatchString(report) {
				t.Errorf("the call is not in the report:\n%s", report)
			}
			if strings.Count(regexp.MustCompile(`FAULT.*`).ReplaceAllString(f.Trace.String(), ""), line) != 1 || strings.Contains(report, "# a: exists /first") {
				t.Errorf("a call is shown twice:\n%s", report)
			}
		})
	}
}

func TestAWriteThatCommitsLateIsNotCalledLost(t *testing.T) {
	scenario := func(w *sim.World) {
		var answered int
		w.Go("a", func(p *sim.Process) error {
			call(p)
			var writers sync.WaitGroup
			for i, path := range []string{"/first", "/second"} {
				writers.Go(func() {
					time.Sleep(time.Duration(1+i) * time.Second)
					if _, err := p.Client().Create(path, nil, 0, open); err == nil {
						answered++
					}
				})
			}
			writers.Wait()
			time.Sleep(time.Minute)
			return nil
		})
		w.Finally(func() error {
			isThere, _, _ := w.Admin().Exists("/second")
			return bugIf(isThere && answered == 0)
		})
	}
	report := mustFail(t, scenario, sim.Faults(1, sim.Isolate, sim.Depose, sim.Freeze), sim.Without(sim.Stalls, sim.Latency)).String()
	if !regexp.MustCompile(`create /second, called at \S+, waits at a server`).MatchString(report) {
		t.Error(report)
	}
}

func TestADialTimesOutInAPartition(t *testing.T) {
	scenario := alone(func(_ *sim.World, p *sim.Process) error {
		call(p)
		conn, err := net.DialTimeout("tcp", p.Servers()[0], time.Second)
		if err == nil {
			_ = conn.Close()
		}
		return bugIf(os.IsTimeout(err))
	})
	mustFail(t, scenario, sim.Faults(1, sim.Partition))
	sim.Check(t, scenario, sim.Faults(2, sim.Disconnect, sim.Crash), sim.Runs(100))
}

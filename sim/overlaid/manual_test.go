package overlaid

// The code of docs/simulation.md, simulated-faults.md, simulation-options.md and processes.md.

import (
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

func addOneJob(w *sim.World) {
	acl := zk.WorldACL(zk.PermAll)
	w.Go("producer", func(p *sim.Process) error {
		for {
			_, err := p.Client().Create("/job-", nil, zk.FlagSequence, acl)
			if err == nil {
				return nil
			}
			p.Sleep(time.Second)
		}
	})
	w.Invariant(func() error {
		if exists, _, _ := w.Admin().Exists("/job-0000000001"); exists {
			return errors.New("the job was added twice")
		}
		return nil
	})
}

func TestOnlyALostReplyAddsTheJobTwice(t *testing.T) {
	f := mustFail(t, addOneJob)
	t.Log(f)
	wantText(t, f.String(), "added twice", "FAULT disconnect")
	sim.Check(t, addOneJob, sim.Faults(1, sim.Crash))
	sim.Check(t, addOneJob, sim.Faults(0), sim.Runs(50), sim.Seed(1))
}

func TestADriverReachesAService(t *testing.T) {
	sim.Check(t, func(w *sim.World) {
		w.Service("web", func(*sim.Process) error {
			return http.ListenAndServe(":8080", nil)
		})
		w.Driver("user", func(p *sim.Process) error {
			client := http.Client{Timeout: 5 * time.Second}
			for {
				if reply, err := client.Get("http://web:8080/"); err == nil {
					return reply.Body.Close()
				}
				p.Sleep(time.Second)
			}
		})
	}, sim.Runs(100))
}

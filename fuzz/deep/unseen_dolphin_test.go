package deep

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// After DolphinScheduler issue 17342. A master that starts takes over each workflow
// that is older than its host's present life. But a host may have taken over such
// a workflow itself, and be running it. The twin goes by the time of the last takeover.
func dolphinTakeover(e *env) {
	e.mkdir("/masters", "/workflows")
	e.bystanders(3, 10, 3*sec)
	// A workflow's node names its host and that host's life. Zxids stand for times.
	life := func(host string, registration *zk.Stat) string { return fmt.Sprint(host, " ", registration.Czxid) }
	failOver := func(p *sim.Process, me string, starting bool) error {
		c := p.Client()
		workflows, _ := list(c, "/workflows")
		for _, name := range workflows {
			runner, workflow, err := get(c, "/workflows/"+name)
			if err != nil {
				return err
			}
			since := workflow.Mzxid
			if e.flawed {
				since = workflow.Czxid
			}
			host, _, _ := strings.Cut(runner, " ")
			_, registration, err := get(c, "/masters/"+host)
			if orphaned := err != nil || starting && registration.Czxid > since; !orphaned {
				continue
			}
			p.Sleep(400 * ms) // It rebuilds the graph of tasks.
			if multi(c, opExists("/masters/"+p.Name()), opSet("/workflows/"+name, me, workflow.Version)) != nil {
				continue
			}
			if _, now, err := get(e.Admin(), "/masters/"+host); err == nil && life(host, now) == runner {
				return errors.New("a workflow was taken from a live master")
			}
		}
		return nil
	}
	for i := range 3 {
		awaitsWorkflow := i < 2 // Two long workflows are submitted, once the cluster is up.
		e.Service(fmt.Sprint("master", i), func(p *sim.Process) error {
			for c, path := p.Client(), "/masters/"+p.Name(); ; {
				session, gone := ownEphemeral(p, path)
				_, registration, err := get(c, path)
				if err != nil || registration.EphemeralOwner != session {
					continue
				}
				me := life(p.Name(), registration)
				if awaitsWorkflow {
					p.Sleep(3 * sec)
					_ = multi(c, opExists(path), opCreate(fmt.Sprint("/workflows/etl", i), me, 0))
					awaitsWorkflow = false
				}
				for starting := true; !hasFired(gone); starting = false {
					_, changed, _ := listW(c, "/masters")
					if err := failOver(p, me, starting); err != nil {
						return err
					}
					awaitAny(p, changed, gone)
				}
			}
		})
	}
}

package deep

import (
	"errors"
	"fmt"
	"slices"

	"github.com/zksim/zksim/sim"
)

// After the non-strict registry of Mesos. The master removes an agent that has
// gone silent, and the framework starts its task elsewhere. Should the agent come
// back it is shut down, but only by the master that removed it: the next admits
// it, with its task. The twin shuts down any agent that is not in the registry.
func mesosReadmit(e *env) {
	e.mkdir("/ids", "/registry", "/links", "/shutdown")
	e.bystanders(2, 10, 3*sec)
	hasTask := map[string]bool{} // by the ids that agents have now; tasks outlive an agent's process
	for i := range 3 {
		shutdowns := 0
		e.Service(fmt.Sprint("agent", i), func(p *sim.Process) error {
			for c := p.Client(); ; {
				id := fmt.Sprint(p.Name(), ".", shutdowns)
				if _, known := hasTask[id]; !known {
					hasTask[id] = false
				}
				_ = multi(c, opCreate("/ids/"+id, "", 0), opCreate("/registry/"+id, "", 0)) // An id registers only once.
				_, gone := ownEphemeral(p, "/links/"+id)
				refused, changed, _ := listW(c, "/shutdown")
				if !slices.Contains(refused, id) {
					awaitAny(p, gone, changed)
					continue
				}
				delete(hasTask, id)
				shutdowns++
				_ = remove(c, "/links/"+id)
			}
		})
	}
	e.Service("master", func(p *sim.Process) error {
		var removed []string
		for c := p.Client(); ; {
			linked, relinked, _ := listW(c, "/links")
			admitted, changed, _ := listW(c, "/registry")
			for _, id := range without(linked, admitted) {
				if e.flawed && !slices.Contains(removed, id) {
					_ = create(c, "/registry/"+id, "", 0)
				} else {
					_ = create(c, "/shutdown/"+id, "", 0)
				}
			}
			if silent := without(admitted, linked); len(silent) > 0 {
				p.Sleep(5 * sec)
				linked, _ = list(c, "/links")
				for _, id := range without(silent, linked) {
					removed = append(removed, id)
					_ = remove(c, "/registry/"+id)
				}
			}
			awaitAny(p, relinked, changed)
		}
	})
	var home string // The framework keeps it on disk.
	e.Service("framework", func(p *sim.Process) error {
		for c := p.Client(); ; {
			catchUp(c)
			admitted, changed, _ := listW(c, "/registry")
			if len(admitted) > 0 && !slices.Contains(admitted, home) {
				home = admitted[0]
				if _, known := hasTask[home]; known {
					hasTask[home] = true
				}
			}
			await(p, changed)
		}
	})
	e.Eventually(func() error {
		copies := 0
		for _, running := range hasTask {
			if running {
				copies++
			}
		}
		if copies > 1 {
			return errors.New("the task runs twice")
		}
		return nil
	})
}

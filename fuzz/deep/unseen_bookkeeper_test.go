package deep

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// After BookKeeper's auto-recovery. The auditor marks a ledger that has lost a
// bookie, and the worker repairs it and deletes the mark by version. Repeated
// after a lost reply, that delete can hit the new mark of a second loss, whose
// version is 0 again. The twin does not repeat it, but starts over.
func bookkeeperAudit(e *env) {
	const copies = 3
	e.mkdir("/bookies", "/ledger", "/marks")
	e.bystanders(2, 8, 3*sec)
	repair := func(p *sim.Process) {
		for c := p.Client(); ; {
			ledger, stat, _ := get(c, "/ledger")
			live, changed, _ := listW(c, "/bookies")
			ensemble := strings.Fields(ledger)
			kept := without(ensemble, without(ensemble, live))
			if len(kept) == copies {
				return
			}
			if len(live) < copies {
				await(p, changed)
				continue
			}
			_ = set(c, "/ledger", strings.Join(append(kept, without(live, kept)...)[:copies], " "), stat.Version)
		}
	}
	e.Driver("writer", func(p *sim.Process) error { repair(p); return nil })
	lives := 0
	for i := range copies + 1 {
		e.Service(fmt.Sprint("bookie", i), func(p *sim.Process) error {
			for c := p.Client(); alive(p); {
				// Each comes back with an empty disk and a new name. The create is not repeated,
				// as that could bring back a name that the auditor has reported lost.
				lives++
				path := fmt.Sprint("/bookies/", p.Name(), ".", lives)
				_, _ = c.Create(path, nil, zk.FlagEphemeral, acl)
				if _, _, gone, err := getW(c, path); err == nil {
					await(p, gone)
				}
			}
			return nil
		})
	}
	e.Service("auditor", func(p *sim.Process) error {
		var reported []string
		for c := p.Client(); ; {
			_, changed, _ := listW(c, "/bookies")
			ledger, _, _ := get(c, "/ledger")
			live, _ := list(c, "/bookies")
			missing := without(strings.Fields(ledger), live)
			for marked := len(without(missing, reported)) == 0; !marked; {
				marked = create(c, "/marks/ledger", "", 0) == nil || set(c, "/marks/ledger", "", -1) == nil
			}
			reported = missing
			await(p, changed)
		}
	})
	// work returns when it cannot tell whether a mark was deleted.
	work := func(p *sim.Process, fence any) {
		for c := p.Client(); ; {
			_, changed, _ := listW(c, "/marks")
			_, mark, err := get(c, "/marks/ledger")
			if err != nil {
				await(p, changed)
				continue
			}
			repair(p)
			for {
				_, err := c.Multi(fence, &zk.DeleteRequest{Path: "/marks/ledger", Version: mark.Version})
				if !lost(err) {
					break
				}
				if !e.flawed {
					return
				}
				p.Sleep(10 * sec)
			}
		}
	}
	e.Service("worker", func(p *sim.Process) error {
		for {
			// After this write no earlier delete can land, and no read shows a mark that one has removed.
			fence, err := fenceEarlierWrites(p.Client(), "/marks")
			if err != nil {
				return err
			}
			work(p, fence)
		}
	})
	e.Eventually(func() error {
		ledger, _ := e.peek("/ledger")
		if live, _ := list(e.Admin(), "/bookies"); len(without(strings.Fields(ledger), live)) > 0 {
			return errors.New("a ledger stays under-replicated")
		}
		return nil
	})
}

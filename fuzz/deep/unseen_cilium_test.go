package deep

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// After Cilium issue 35451. An agent now and then writes again a key for each
// identity that it uses, from a copy of its list. An identity that it releases
// meanwhile gets its key back, and is never collected. The twin looks at the
// list again after each write.
func ciliumIdentity(e *env) {
	const (
		pods    = 5
		overlap = 2 // A pod stops when the second after it starts.
		period  = 5 * sec
	)
	e.mkdir("/identities")
	e.bystanders(2, 8, 4*sec)
	for _, node := range []string{"node0", "node1"} {
		var used []string // Both are restored from disk.
		round := 0
		identity := func(pod int) string { return fmt.Sprint("/identities/", node, "-app", pod) }
		e.Service(node, func(p *sim.Process) error {
			c, start := p.Client(), time.Now()
			tick := func(offset time.Duration) { p.Sleep(period - (time.Since(start)+offset)%period) }
			reference := func(id string) {
				for err := zk.ErrNoNode; errors.Is(err, zk.ErrNoNode); {
					if err = create(c, id+"/"+node, "", zk.FlagEphemeral); errors.Is(err, zk.ErrNoNode) {
						_ = create(c, id, "", 0)
					}
				}
			}
			p.Go("sync", func() error {
				for round < pods+overlap {
					tick(period / 2)
					for _, id := range slices.Clone(used) {
						reference(id)
						if !e.flawed && !slices.Contains(used, id) {
							_ = remove(c, id+"/"+node)
						}
					}
				}
				return nil
			})
			for round < pods+overlap {
				tick(0)
				started, stopped := round, round-overlap
				round++
				if stopped >= 0 {
					used = without(used, []string{identity(stopped)})
					_ = remove(c, identity(stopped)+"/"+node)
				}
				if started < pods {
					used = append(used, identity(started))
					reference(identity(started))
				}
			}
			<-p.Context().Done()
			return nil
		})
	}
	e.Service("operator", func(p *sim.Process) error {
		for c := p.Client(); ; {
			p.Sleep(13 * sec)
			ids, _ := list(c, "/identities")
			for _, id := range ids {
				_ = remove(c, "/identities/"+id) // It fails while a node refers to it.
			}
		}
	})
	e.Eventually(func() error {
		if ids, _ := list(e.Admin(), "/identities"); len(ids) > 0 {
			return errors.New("an identity has leaked")
		}
		return nil
	})
}

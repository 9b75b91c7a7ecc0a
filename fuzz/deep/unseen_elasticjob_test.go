package deep

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// After ElasticJob pull request 714. The items that a dead instance was running
// are queued for the others. One that takes such an item notes that only in an
// ephemeral node, so if it dies too, the item is forgotten. The twin's note stays.
func elasticJobFailover(e *env) {
	const firings = 2
	names := []string{"job0", "job1", "job2"}
	e.mkdir("/instances", "/due", "/running", "/failover", "/done")
	e.bystanders(2, 8, 4*sec)
	var failoverFlags int32
	if e.flawed {
		failoverFlags = zk.FlagEphemeral
	}
	e.Driver("cron", func(p *sim.Process) error {
		for firing := range firings {
			p.Sleep(12 * sec)
			ops := []any{opSet("/due", "", int32(firing))}
			for _, name := range names {
				ops = append(ops, opCreate(fmt.Sprint("/due/", name, "-", firing), "", 0))
			}
			_ = multi(p.Client(), ops...)
		}
		return nil
	})
	instances := incarnations{dir: "/instances"}
	for _, name := range names {
		e.Service(name, func(p *sim.Process) error {
			c := p.Client()
			run := func(id, queue, item string, flags int32) {
				note := "/running/" + item
				_ = multi(c, opExists("/instances/"+id), opDelete(queue+item), opCreate(note, id, flags))
				if runner, _, _ := get(c, note); runner == id {
					p.Sleep(5 * sec)
					_ = multi(c, opDelete(note), opCreate("/done/"+item, "", 0))
				}
			}
			p.Go("listener", func() error { return queueCrashedItems(p) })
			for {
				for id, gone := instances.register(p); !hasFired(gone); {
					due, fired, _ := listW(c, "/due")
					crashed, queued, _ := listW(c, "/failover")
					own := slices.IndexFunc(due, func(item string) bool { return strings.HasPrefix(item, name) })
					switch {
					case own >= 0:
						run(id, "/due/", due[own], 0)
					case len(crashed) > 0:
						run(id, "/failover/", crashed[0], failoverFlags)
					default:
						awaitAny(p, fired, queued, gone)
					}
				}
			}
		})
	}
	e.Eventually(func() error {
		if done, _ := list(e.Admin(), "/done"); len(done) < firings*len(names) {
			return errors.New("an item never finishes")
		}
		return nil
	})
}

func queueCrashedItems(p *sim.Process) error {
	for c := p.Client(); ; {
		_, changed, err := listW(c, "/instances")
		if err != nil {
			return err
		}
		items, _ := list(c, "/running")
		for _, item := range items {
			runner, _, err := get(c, "/running/"+item)
			if err != nil {
				continue
			}
			if _, _, err := get(c, "/instances/"+runner); errors.Is(err, zk.ErrNoNode) {
				_ = multi(c, opDelete("/running/"+item), opCreate("/failover/"+item, "", 0))
			}
		}
		await(p, changed)
	}
}

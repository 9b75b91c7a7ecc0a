package deep

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// After HBASE-16144. A region server takes over a dead one's replication queue
// under a persistent lock. If it dies too before it has moved the queue, the
// lock stays, and nobody ships those logs. The twin moves it in one multi.
func hbaseClaim(e *env) {
	e.mkdir("/rs", "/queues", "/locks")
	e.bystanders(4, 10, 2500*ms)
	servers := incarnations{dir: "/rs"}
	claim := func(c zkclient.Conn, me, queue string) {
		_, origin, _ := strings.Cut(queue, "+")
		from, to, lock := "/queues/"+queue, "/queues/"+me+"+"+origin, "/locks/"+queue
		if !e.flawed {
			_ = multi(c, opDelete(from), opCreate(to, "", 0))
			return
		}
		_ = create(c, lock, me, 0)
		if holder, _, _ := get(c, lock); holder == me {
			_ = create(c, to, "", 0)
			_ = remove(c, from)
			_ = remove(c, lock)
		}
	}
	orphaned := func(queues, live []string) []string {
		return slices.DeleteFunc(queues, func(queue string) bool {
			owner, _, _ := strings.Cut(queue, "+")
			return slices.Contains(live, owner)
		})
	}
	for i := range 3 {
		e.Service(fmt.Sprint("rs", i), func(p *sim.Process) error {
			for c := p.Client(); ; {
				me, gone := servers.register(p)
				// The check keeps a repeat from bringing back a queue that another has claimed.
				_ = multi(c, &zk.CheckVersionRequest{Path: "/rs/" + me, Version: -1}, opCreate("/queues/"+me+"+"+me, "", 0))
				for len(gone) == 0 {
					_, changed, err1 := listW(c, "/rs")
					queues, err2 := list(c, "/queues")
					live, err3 := list(c, "/rs")
					if err := errors.Join(err1, err2, err3); err != nil {
						return err
					} else if !slices.Contains(live, me) {
						break
					}
					for _, queue := range orphaned(queues, live) {
						claim(c, me, queue)
					}
					await(p, changed)
				}
			}
		})
	}
	e.Eventually(func() error {
		queues, _ := list(e.Admin(), "/queues")
		if live, _ := list(e.Admin(), "/rs"); len(orphaned(queues, live)) > 0 {
			return errors.New("nobody claims the queue of a dead server")
		}
		return nil
	})
}

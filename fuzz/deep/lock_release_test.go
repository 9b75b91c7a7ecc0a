package deep

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// Release follows the usual policy of three retries, each once the client is
// connected again. A link that flaps four times leaves the node to a live
// session, and the others starve. The twin goes on until the node is gone.
func lockRelease(e *env) {
	e.mkdir("/lock")
	for i := range 3 {
		me := fmt.Sprint("worker", i)
		e.Go(me, func(p *sim.Process) error {
			c, mine := p.Client(), ""
			for mine == "" {
				names, changed, err := listW(c, "/lock")
				if err != nil {
					return err
				}
				slices.SortFunc(names, func(a, b string) int { return strings.Compare(a[len(me):], b[len(me):]) })
				switch slices.IndexFunc(names, func(name string) bool { return strings.HasPrefix(name, me) }) {
				case -1:
					if _, err := c.Create("/lock/"+me, nil, zk.FlagEphemeralSequential, acl); lost(err) {
						// The next server may not have the node yet. It has once it answers a write.
						_ = set(c, "/lock", "", -1)
					}
				case 0:
					mine = "/lock/" + names[0]
				default:
					<-changed
				}
			}
			p.Sleep(sec)
			for retries := 0; retries <= 3 || !e.flawed; retries++ {
				if _, err := zkclient.AwaitSession(p.Context(), c); err != nil || !lost(c.Delete(mine, -1)) {
					break
				}
			}
			return nil
		})
	}
}

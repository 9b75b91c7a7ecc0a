package deep

import (
	"fmt"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// A leader puts its address back whenever /info shows another. One whose
// session ends between winning and watching its node watches its successor's,
// and the two overwrite each other for ever. The twin checks the node's owner.
func flinkDuel(e *env) {
	e.mkdir("/info")
	e.bystanders(4, 8, sec)
	for i := range 2 {
		me := fmt.Sprint("jobmanager", i)
		e.Service(me, func(p *sim.Process) error {
			for c := p.Client(); ; {
				won := create(c, "/leader", me, zk.FlagEphemeral)
				if except(won, zk.ErrNodeExists) != nil {
					return won
				}
				_, stat, gone, err := getW(c, "/leader")
				if err != nil {
					continue
				}
				leading := stat.EphemeralOwner == c.SessionID() || e.flawed && won == nil
				if !leading {
					<-gone
				}
				for leading && len(gone) == 0 {
					info, _, changed, err := getW(c, "/info")
					if err != nil {
						return err
					} else if info != me {
						_, _ = c.Set("/info", []byte(me), -1)
						continue
					}
					select {
					case <-changed:
					case <-gone:
						leading = false
					}
				}
			}
		})
	}
}

package deep

import (
	"errors"
	"fmt"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// After a lost reply, a broker takes NodeExists to mean that its create landed.
// Restarted within its old session's lifetime, it thus adopts a node that is
// about to go. The twin compares the node's owner with its session.
func kafkaReregister(e *env) {
	e.mkdir("/ids", "/config")
	e.bystanders(3, 8, sec)
	for i := range 3 {
		path := fmt.Sprint("/ids/", i)
		e.Service(fmt.Sprint("broker", i), func(p *sim.Process) error {
			for c := p.Client(); ; {
				_, _, _ = get(c, "/config")
				tries := 0
				err := retry(func() error { tries++; _, err := c.Create(path, nil, zk.FlagEphemeral, acl); return err })
				if except(err, zk.ErrNodeExists) != nil {
					return err
				}
				if err != nil && (!e.flawed || tries == 1) {
					_, stat, gone, err := getW(c, path)
					if err != nil {
						continue
					} else if stat.EphemeralOwner != c.SessionID() {
						<-gone
						continue
					}
				}
				for session, now := c.SessionID(), c.Status(); now.SessionID == session && !now.Closed; now = c.Status() {
					<-now.Changed
				}
			}
		})
		e.Finally(func() error {
			if _, ok := e.peek(path); !ok {
				return errors.New("a broker runs, but is not registered")
			}
			return nil
		})
	}
}

package deep

import (
	"errors"
	"fmt"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// A broker wins /controller, loads the topics, and only then raises the epoch.
// If its session ends in between, it raises the epoch after its successor has,
// and so fences the real controller. The twin does both in one multi.
func kafkaEpoch(e *env) {
	e.mkdir("/epoch", "/topics")
	e.bystanders(3, 8, sec)
	for i := range 3 {
		me := fmt.Sprint("broker", i)
		e.Service(me, func(p *sim.Process) error {
			for c := p.Client(); ; {
				_, err := list(c, "/topics")
				if err == nil && e.flawed {
					err = create(c, "/controller", me, zk.FlagEphemeral)
				} else if err == nil {
					err = multi(c, opCreate("/controller", me, zk.FlagEphemeral), opSet("/epoch", me, -1))
				}
				if except(err, zk.ErrNodeExists) != nil {
					return err
				}
				_, stat, gone, err := getW(c, "/controller")
				if err != nil {
					continue
				}
				if e.flawed && stat.EphemeralOwner == c.SessionID() {
					if _, stat, err = get(c, "/epoch"); err == nil {
						_ = set(c, "/epoch", me, stat.Version)
					}
				}
				<-gone
			}
		})
	}
	e.Finally(func() error {
		controller, ok := e.peek("/controller")
		if raiser, _ := e.peek("/epoch"); ok && raiser != controller {
			return errors.New("the controller is fenced by a broker that is not one")
		}
		return nil
	})
}

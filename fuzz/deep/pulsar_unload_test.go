package deep

import (
	"errors"
	"fmt"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// After Pulsar issue 7517. A broker that fails to release a bundle goes back to
// serving it, though the release may have landed. Its next order puts that
// right, so only the last one counts. The twin repeats the release.
func pulsarUnload(e *env) {
	e.seed("/assigned", "broker0")
	e.bystanders(5, 13, 900*ms)
	for i := range 2 {
		me, serving := fmt.Sprint("broker", i), false
		e.Service(me, func(p *sim.Process) error {
			serving = false
			for c := p.Client(); ; {
				assigned, _, changed, err := getW(c, "/assigned")
				if err != nil {
					return err
				}
				// The second node keeps a late release from deleting another's bundle.
				release := []any{opDelete("/" + me), opDelete("/bundle")}
				switch {
				case assigned == me:
					serving = false
					awaitOwnership(p, "/bundle", func() error {
						return multi(c, opCreate("/bundle", me, zk.FlagEphemeral), opCreate("/"+me, "", zk.FlagEphemeral))
					})
					serving = true
				case serving && e.flawed:
					_, err := c.Multi(release...)
					serving = errors.Is(err, zk.ErrConnectionClosed)
				case serving:
					serving = false
					_ = multi(c, release...)
				}
				await(p, changed)
			}
		})
		e.Eventually(func() error {
			if owner, _ := e.peek("/bundle"); serving && owner != me {
				return errors.New("a broker serves a bundle that it does not own")
			}
			return nil
		})
	}
	e.Go("loadmanager", func(p *sim.Process) error {
		for round := range 5 {
			p.Sleep(2450 * ms)
			if err := set(p.Client(), "/assigned", fmt.Sprint("broker", (round+1)%2), -1); err != nil {
				return err
			}
		}
		return nil
	})
}

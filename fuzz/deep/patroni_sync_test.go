package deep

import (
	"errors"
	"fmt"

	"github.com/zksim/zksim/sim"
)

// The primary names its synchronous standby in /sync. A standby that sees its
// replication link break reads /sync from its own server, which may be behind,
// and promotes itself without the last commit. The twin first clears /sync at the
// version that it read. Sync would not do: a deposed leader answers it.
func patroniSync(e *env) {
	e.seed("/sync", "b")
	e.mkdir("/optime")
	has, acked, broken := map[string]int{}, 0, make(chan struct{})
	stopped := false
	e.Go("primary", func(p *sim.Process) error {
		defer close(broken)
		c, standby := p.Client(), "b"
		for round := range 8 {
			p.Sleep(sec)
			if round == 6 { // b has become slow.
				standby, has["c"] = "c", acked
				if err := set(c, "/sync", standby, -1); err != nil {
					return err
				}
			}
			acked++
			has[standby] = acked
			_ = set(c, "/optime", fmt.Sprint(acked), -1)
		}
		stopped = true
		return nil
	})
	for _, me := range []string{"b", "c"} {
		e.Go(me, func(p *sim.Process) error {
			c := p.Client()
			select {
			case <-broken:
			case <-p.Context().Done():
			}
			if !alive(p) || stopped {
				return nil
			}
			standby, stat, err := get(c, "/sync")
			if err != nil || standby != me {
				return err
			}
			promoted := e.flawed || set(c, "/sync", "", stat.Version) == nil
			if promoted && has[me] < acked {
				return errors.New("promoted without an acknowledged commit")
			}
			return nil
		})
	}
	e.bystanders(2, 4, 2*sec)
}

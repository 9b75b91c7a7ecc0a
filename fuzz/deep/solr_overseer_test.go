package deep

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// The overseer applies a message to the cluster state, and then takes it off
// the queue. Nearly all messages are safe to apply twice; one, late in the
// run, is not. The twin does both in one multi.
func solrOverseer(e *env) {
	e.mkdir("/queue", "/state")
	e.Service("overseer", func(p *sim.Process) error {
		for c := p.Client(); ; {
			names, changed, err := listW(c, "/queue")
			if err != nil {
				return err
			} else if len(names) == 0 {
				<-changed
				continue
			}
			path := "/queue/" + names[0]
			message, _, err1 := get(c, path)
			state, stat, err2 := get(c, "/state")
			if err1 != nil || err2 != nil {
				continue
			}
			if message == "addreplica" {
				state += "replica "
			}
			if !e.flawed {
				_, _ = c.Multi(opSet("/state", state, stat.Version), opDelete(path))
			} else if _, err := c.Set("/state", []byte(state), stat.Version); err == nil {
				_ = remove(c, path)
			}
		}
	})
	post := func(p *sim.Process, message string) {
		_, _ = p.Client().Create("/queue/qn-", []byte(message), zk.FlagSequence, acl)
	}
	for i := 0; i < 5 && !e.quiet; i++ {
		e.Go(fmt.Sprint("node", i), func(p *sim.Process) error {
			for range 7 {
				p.Sleep(sec + time.Duration(i)*31*ms)
				post(p, "active")
			}
			return nil
		})
	}
	e.Go("admin", func(p *sim.Process) error { p.Sleep(6900 * ms); post(p, "addreplica"); return nil })
	e.Finally(func() error {
		if state, _ := e.peek("/state"); strings.Count(state, "replica") > 1 {
			return errors.New("one request added two replicas")
		}
		return nil
	})
}

package deep

import (
	"errors"
	"fmt"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// After Accumulo's collector of write-ahead logs. It lists the live tablet
// servers, and then the logs, and removes those of the dead. A server that starts
// between the two lists loses its log. The twin lists the logs first.
func accumuloGC(e *env) {
	e.mkdir("/tservers", "/wals")
	e.bystanders(3, 8, sec)
	servers := incarnations{dir: "/tservers"}
	for i := range 3 {
		writing := ""
		e.Service(fmt.Sprint("tserver", i), func(p *sim.Process) error {
			for {
				name, gone := servers.register(p)
				if err := except(create(p.Client(), "/wals/"+name, "", 0), zk.ErrNodeExists); err != nil {
					return err
				}
				writing = name
				await(p, gone)
			}
		})
		e.Finally(func() error {
			_, live := e.peek("/tservers/" + writing)
			if _, logged := e.peek("/wals/" + writing); live && !logged {
				return errors.New("a live tablet server has no log")
			}
			return nil
		})
	}
	e.Go("gc", func(p *sim.Process) error {
		c := p.Client()
		for range 4 {
			p.Sleep(2300 * ms)
			var live []string
			if e.flawed {
				live, _ = list(c, "/tservers")
			}
			p.Sleep(40 * ms) // It scans the metadata table.
			wals, _ := list(c, "/wals")
			if !e.flawed {
				live, _ = list(c, "/tservers")
			}
			for _, wal := range wals {
				if !slices.Contains(live, wal) {
					_ = remove(c, "/wals/"+wal)
				}
			}
		}
		return nil
	})
}

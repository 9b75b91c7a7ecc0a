package deep

import (
	"errors"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// After Druid issue 18764. The coordinator moves a segment by a load and then a
// drop. Restarted, it finds two copies and drops the fuller server's, unaware
// of a drop that still waits in the other's queue. The twin lets the queues empty first.
func druidMove(e *env) {
	e.mkdir("/old", "/new", "/epoch")
	e.bystanders(2, 4, 2*sec)
	served := map[string][]string{"/old": {"s0", "s1", "s2"}, "/new": {"s3", "s4", "s5"}}
	for _, server := range []string{"/old", "/new"} {
		e.Service("historical-"+server[1:], func(p *sim.Process) error {
			for c := p.Client(); ; {
				orders, changed, err := listW(c, server)
				if err != nil {
					return err
				}
				for _, order := range orders {
					p.Sleep(400 * ms)
					verb, segment := order[:4], order[5:7]
					served[server] = slices.DeleteFunc(served[server], func(s string) bool { return s == segment })
					if verb == "load" {
						served[server] = append(served[server], segment)
					} else if !slices.Contains(slices.Concat(served["/old"], served["/new"]), segment) {
						return errors.New("the last copy of a segment was dropped")
					}
					_ = remove(c, server+"/"+order)
				}
				await(p, changed)
			}
		})
	}
	e.Service("coordinator", func(p *sim.Process) error {
		c := p.Client()
		var epoch *zk.Stat
		if err := retry(func() (err error) { epoch, err = c.Set("/epoch", nil, -1); return err }); err != nil {
			return err
		}
		fence := &zk.CheckVersionRequest{Path: "/epoch", Version: epoch.Version}
		drain := func(server string) {
			for orders, _ := list(c, server); len(orders) > 0; orders, _ = list(c, server) {
				p.Sleep(450 * ms)
			}
		}
		ask := func(server, verb, segment string) {
			_ = multi(c, fence, opCreate(server+"/"+verb+"-"+segment+"-", "", zk.FlagSequence))
			drain(server)
		}
		p.Sleep(2 * sec)
		if !e.flawed {
			drain("/old")
			drain("/new")
		}
		for _, segment := range slices.Clone(served["/old"]) {
			if !slices.Contains(served["/new"], segment) {
				continue
			}
			fuller := "/old"
			if len(served["/new"]) > len(served["/old"]) {
				fuller = "/new"
			}
			ask(fuller, "drop", segment)
		}
		for _, segment := range slices.Clone(served["/old"]) {
			p.Sleep(1100 * ms)
			ask("/new", "load", segment)
			ask("/old", "drop", segment)
		}
		return nil
	})
}

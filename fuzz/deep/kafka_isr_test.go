package deep

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zksim/zksim/sim"
)

// The controller drops dead brokers from the in-sync set, even the last. An
// empty set looks like a new partition, so the first broker back leads, with
// whatever it has. It takes three outages that overlap, or, far more rarely,
// two during start-up. The twin keeps the last.
func kafkaISR(e *env) {
	e.mkdir("/ids", "/isr")
	var isr []string
	has, acked, running := map[string]int{}, 0, map[string]*sim.Process{}
	e.Service("controller", func(p *sim.Process) error {
		for c := p.Client(); ; {
			live, changed, err := listW(c, "/ids")
			if err != nil {
				return err
			}
			survivor := slices.IndexFunc(isr, func(b string) bool { return slices.Contains(live, b) })
			if survivor >= 0 || len(isr) == 0 || e.flawed {
				if survivor < 0 && len(isr) > 0 {
					live = nil
				}
				if err := set(c, "/isr", strings.Join(live, " "), -1); err != nil {
					return err
				}
				for _, b := range live {
					if survivor >= 0 {
						has[b] = has[isr[survivor]] // It catches up.
					}
				}
				if isr = live; len(isr) > 0 && has[isr[0]] < acked {
					return errors.New("the new leader lacks acknowledged messages")
				}
			}
			<-changed
		}
	})
	for i := range 3 {
		name := fmt.Sprint("broker", i)
		e.Service(name, func(p *sim.Process) error {
			running[name] = p
			return stayRegistered(p, "/ids/"+name)
		})
	}
	e.Go("producer", func(p *sim.Process) error {
		for range 15 {
			p.Sleep(2003 * ms)
			if len(isr) > 0 && !slices.ContainsFunc(isr, func(b string) bool { return !alive(running[b]) }) {
				acked++
				for _, b := range isr {
					has[b] = acked
				}
			}
		}
		return nil
	})
}

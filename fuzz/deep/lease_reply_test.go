package deep

import (
	"errors"
	"time"

	"github.com/zksim/zksim/sim"
)

// A primary renews a lease, which a standby takes once it has seen no change
// for 10 s. The primary counts its 8 s from the reply, not the request, so a
// slow reply and then an outage leave two primaries. The twin counts from the request.
func leaseReply(e *env) {
	e.seed("/lease", "primary")
	e.bystanders(2, 6, 3*sec)
	var until time.Time
	var primary *sim.Process
	e.Go("primary", func(p *sim.Process) error {
		primary = p
		c := p.Client()
		for range 8 {
			p.Sleep(2 * sec)
			holder, stat, err := get(c, "/lease")
			if err != nil || holder != "primary" {
				return err
			}
			from := time.Now()
			if _, err := c.Set("/lease", []byte("primary"), stat.Version); err == nil {
				if e.flawed {
					from = time.Now()
				}
				until = from.Add(8 * sec)
			}
		}
		until = time.Time{}
		return nil
	})
	e.Go("standby", func(p *sim.Process) error {
		c, seen, since := p.Client(), int32(-1), time.Now()
		for range 22 {
			p.Sleep(1010 * ms)
			_, stat, err := get(c, "/lease")
			if err != nil {
				return err
			}
			if stat.Version != seen {
				seen, since = stat.Version, time.Now()
			} else if time.Since(since) >= 10*sec && set(c, "/lease", "standby", seen) == nil {
				if time.Now().Before(until) && alive(primary) {
					return errors.New("two primaries")
				}
				break
			}
		}
		return nil
	})
}

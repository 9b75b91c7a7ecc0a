package deep

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/zksim/zksim/sim"
)

// After APISIX pull request 13721. A gateway samples the store's revision before
// each watch. If the watch times out it takes the routes for idle, and skips to
// the sample, though a stalled link times out too. The twin keeps its revision.
func apisixWatch(e *env) {
	// The pauses before each new route. A deployment adds several in a row.
	pauses := []time.Duration{2 * sec, 9 * sec, 150 * ms, 100 * ms, 8 * sec, 11 * sec, 200 * ms, 7 * sec}
	e.mkdir("/routes")
	e.bystanders(2, 10, 3*sec)
	e.Driver("admin", func(p *sim.Process) error {
		for i, pause := range pauses {
			p.Sleep(pause)
			_ = create(p.Client(), fmt.Sprint("/routes/", i), "upstream", 0)
		}
		return nil
	})
	gateways := make([]apisixGateway, 2)
	for i := range gateways {
		e.Service(fmt.Sprint("gateway", i), func(p *sim.Process) error {
			g := &gateways[i]
			*g = apisixGateway{}
			for {
				_, sample, err := get(p.Client(), "/routes")
				if err != nil {
					return err
				}
				if timedOut := g.watch(p); timedOut && e.flawed {
					g.revision = max(g.revision, int(sample.NumChildren))
				}
			}
		})
	}
	e.Eventually(func() error {
		for _, g := range gateways {
			if len(g.routes) < len(pauses) {
				return errors.New("a gateway lacks a route")
			}
		}
		return nil
	})
}

type apisixGateway struct {
	revision int // each route raises the store's by one
	routes   []string
}

// watch waits for routes past g's revision, and loads them.
func (g *apisixGateway) watch(p *sim.Process) (timedOut bool) {
	ctx, cancel := context.WithTimeout(p.Context(), 6*sec)
	defer cancel()
	for {
		names, changed, err := listW(p.Client().WithContext(ctx), "/routes")
		if err != nil {
			return true
		}
		if len(names) > g.revision {
			p.Sleep(300 * ms) // It rebuilds its router.
			g.routes = append(g.routes, names[g.revision:]...)
			g.revision = len(names)
			return false
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return true
		}
	}
}

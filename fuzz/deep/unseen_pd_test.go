package deep

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// After PD pull request 4885. A leader that steps down clears its timestamp, but
// an update that was under way sets it again. Elected once more after another's
// term, it serves that timestamp until it has loaded the saved one. The twin's
// update leaves a cleared timestamp alone.
func pdTimestamp(e *env) {
	e.seed("/window", "0")
	e.mkdir("/cluster")
	e.bystanders(2, 8, 3*sec)
	oracles := map[string]*oracle{}
	for i := range 2 {
		e.Service(fmt.Sprint("pd", i), func(p *sim.Process) error {
			o := &oracle{p: p, term: "/" + p.Name()}
			oracles[p.Name()] = o
			p.Go("updater", func() error {
				for {
					p.Sleep(700 * ms)
					o.update(e.flawed)
				}
			})
			for {
				o.lead()
			}
		})
	}
	var latest int64
	e.Service("client", func(p *sim.Process) error {
		var leader string
		ask := func() error {
			o := oracles[leader]
			if o == nil || !o.serving() {
				return nil
			}
			if o.physical < latest {
				return errors.New("the timestamp fell back")
			}
			latest = o.physical
			return nil
		}
		p.Go("requests", func() error {
			for {
				p.Sleep(450 * ms)
				if err := ask(); err != nil {
					return err
				}
			}
		})
		for { // Requests that failed are sent again as soon as there is a new leader.
			name, _, changed, err := getW(p.Client(), "/cluster")
			leader = name
			if err := errors.Join(err, ask()); err != nil {
				return err
			}
			await(p, changed)
		}
	})
}

const (
	pdLease  = 3 * sec
	pdWindow = 3000 // milliseconds
)

// oracle is one life of a PD server.
type oracle struct {
	p        *sim.Process
	term     string // a node that exists while it is the leader, and fences its writes
	leaseEnd time.Time
	physical int64 // in milliseconds; 0 when cleared
	saved    int64 // physical stays below it
}

func (o *oracle) serving() bool {
	return alive(o.p) && time.Now().Before(o.leaseEnd) && o.physical != 0
}

// lead campaigns, and serves one term.
func (o *oracle) lead() {
	c := o.p.Client()
	session, _ := awaitOwnership(o.p, "/leader", func() error {
		return multi(c, opCreate("/leader", "", zk.FlagEphemeral), opCreate(o.term, "", zk.FlagEphemeral), opSet("/cluster", o.p.Name(), -1))
	})
	if o.renew(session, time.Now().Add(pdLease)) && o.load() {
		for o.renew(session, o.leaseEnd) {
			o.p.Sleep(pdLease / 3)
		}
	}
	o.leaseEnd, o.physical = time.Time{}, 0
	if c.SessionID() == session {
		_ = multi(c, opDelete(o.term), opDelete("/leader"))
	}
}

func (o *oracle) renew(session int64, deadline time.Time) bool {
	ctx, cancel := context.WithDeadline(o.p.Context(), deadline)
	defer cancel()
	asked := time.Now()
	_, stat, err := get(o.p.Client().WithContext(ctx), "/leader")
	if err != nil || stat.EphemeralOwner != session {
		return false
	}
	o.leaseEnd = asked.Add(pdLease)
	return true
}

// load starts above all that earlier leaders may have served.
func (o *oracle) load() bool {
	window, _, _ := get(o.p.Client(), "/window")
	last, _ := strconv.ParseInt(window, 10, 64)
	next := max(time.Now().UnixMilli(), last+1)
	if !o.save(next + pdWindow) {
		return false
	}
	o.physical = next
	return true
}

func (o *oracle) update(evenIfCleared bool) {
	if !o.serving() {
		return
	}
	next := max(time.Now().UnixMilli(), o.physical+1)
	if next >= o.saved && !o.save(next+pdWindow) {
		return
	}
	if evenIfCleared || o.physical != 0 {
		o.physical = max(o.physical, next)
	}
}

func (o *oracle) save(limit int64) bool {
	_, err := o.p.Client().Multi(&zk.CheckVersionRequest{Path: o.term, Version: -1}, opSet("/window", fmt.Sprint(limit), -1))
	if err == nil {
		o.saved = limit
	}
	return err == nil
}

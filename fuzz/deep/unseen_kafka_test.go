package deep

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// After the race that Kafka's KIP-903 closes. A follower catches up, and the leader
// asks to add it to the in-sync set. The request is held up while the follower
// comes back with a new disk, and the controller checks only that it is
// registered. The twin checks that it is the same registration.
func kafkaRejoin(e *env) {
	type disk struct{ hasLog bool }
	e.mkdir("/ids", "/brokers", "/caught-up", "/requests")
	e.seed("/isr", "follower0.1 follower1.1")
	e.bystanders(3, 10, 4*sec)
	disks := map[string]*disk{} // by registration
	for _, name := range []string{"follower0", "follower1"} {
		registrations := 0
		e.Service(name, func(p *sim.Process) error {
			d := &disk{hasLog: registrations == 0} // A crash takes the disk with it.
			for c := p.Client(); ; {
				registrations++
				id := fmt.Sprint(name, ".", registrations)
				disks[id] = d
				_, gone := awaitOwnership(p, "/ids/"+name, func() error { // A broker has one registration at a time.
					return multi(c, opCreate("/ids/"+name, "", zk.FlagEphemeral), opCreate("/brokers/"+id, "", zk.FlagEphemeral))
				})
				if !d.hasLog {
					p.Sleep(6 * sec)
					d.hasLog = true
				}
				_ = multi(c, opExists("/brokers/"+id), opCreate("/caught-up/"+id, "", zk.FlagEphemeral))
				await(p, gone)
			}
		})
	}
	e.Service("leader", func(p *sim.Process) error {
		for c := p.Client(); ; {
			caughtUp, fetched, _ := listW(c, "/caught-up")
			isr, _, changed, _ := getW(c, "/isr")
			for _, id := range without(caughtUp, strings.Fields(isr)) {
				_ = create(c, "/requests/"+id, "", 0)
			}
			awaitAny(p, fetched, changed)
		}
	})
	sameBroker := func(a, b string) bool {
		if e.flawed {
			a, _, _ = strings.Cut(a, ".")
			b, _, _ = strings.Cut(b, ".")
		}
		return a == b
	}
	e.Service("controller", func(p *sim.Process) error {
		p.Sleep(3 * sec) // It loads the metadata.
		for c := p.Client(); ; {
			data, stat, err := get(c, "/isr")
			if err != nil {
				return err
			}
			requests, asked, _ := listW(c, "/requests")
			live, changed, _ := listW(c, "/brokers")
			old := strings.Fields(data)
			isr := slices.DeleteFunc(live, func(id string) bool {
				requested := slices.ContainsFunc(requests, func(request string) bool { return sameBroker(request, id) })
				return !requested && !slices.Contains(old, id)
			})
			if len(requests) == 0 && slices.Equal(isr, old) {
				awaitAny(p, asked, changed)
				continue
			}
			ops := []any{opSet("/isr", strings.Join(isr, " "), stat.Version)}
			for _, request := range requests {
				ops = append(ops, opDelete("/requests/"+request))
			}
			if multi(c, ops...) == nil && slices.ContainsFunc(isr, func(id string) bool { return !disks[id].hasLog }) {
				return errors.New("an in-sync replica has an empty log")
			}
		}
	})
}

package deep

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// After TiDB issue 44014. A schema change waits until every live server reports
// that its older transactions have ended. A server reports once, under its
// session. If that ends while another server is still busy, the report is gone
// and the change waits for ever. The twin's reports outlive the session.
func tidbSchema(e *env) {
	// For each change, how long each server's older transactions go on.
	transactions := [][3]time.Duration{
		{200 * ms, 50 * ms, 600 * ms},
		{100 * ms, 1500 * ms, 300 * ms},
		{400 * ms, 100 * ms, 15 * sec},
		{800 * ms, 200 * ms, 100 * ms},
	}
	e.mkdir("/servers", "/reports")
	e.seed("/published", "0")
	e.seed("/finished", "0")
	e.bystanders(3, 10, 2500*ms)
	report := func(change, server string) string { return change + "-" + server }
	var flags int32
	if e.flawed {
		flags = zk.FlagEphemeral
	}
	starts := 0
	for i := range 3 {
		e.Service(fmt.Sprint("tidb", i), func(p *sim.Process) error {
			starts++
			c, id, reported := p.Client(), fmt.Sprint(p.Name(), ".", starts), "0"
			p.Go("info", func() error { return stayRegistered(p, "/servers/"+id) })
			for first := true; ; first = false {
				change, _, changed, err := getW(c, "/published")
				if err != nil {
					return err
				}
				if change != reported {
					if !first { // A new server has no older transactions.
						number, _ := strconv.Atoi(change)
						p.Sleep(transactions[number-1][i])
					}
					_ = create(c, "/reports/"+report(change, id), "", flags)
					reported = change
				}
				await(p, changed)
			}
		})
	}
	e.Service("owner", func(p *sim.Process) error {
		c := p.Client()
		awaited := func(change string) bool {
			servers, _ := list(c, "/servers")
			reports, _ := list(c, "/reports")
			return slices.ContainsFunc(servers, func(id string) bool { return !slices.Contains(reports, report(change, id)) })
		}
		for {
			finished, stat, err := get(c, "/finished")
			number, _ := strconv.Atoi(finished)
			if err != nil || number == len(transactions) {
				return err
			}
			p.Sleep(2 * sec)
			change := strconv.Itoa(number + 1)
			_ = set(c, "/published", change, stat.Version) // Each node is written once for a change.
			for awaited(change) {
				p.Sleep(sec)
			}
			_ = set(c, "/finished", change, stat.Version)
		}
	})
	e.Eventually(func() error {
		if finished, _ := e.peek("/finished"); finished != strconv.Itoa(len(transactions)) {
			return errors.New("a schema change is blocked")
		}
		return nil
	})
}

package deep

import (
	"errors"
	"fmt"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// After Pravega issue 4721. A store that recovers a log adds a fresh ledger to
// its metadata, and deletes that ledger if the version was wrong. A repeated
// write gets that answer even when the first one landed. The twin looks again.
func pravegaLog(e *env) {
	e.mkdir("/ledgers")
	e.bystanders(3, 8, sec)
	appended := 0
	open := func(c zkclient.Conn) (ledger string) {
		for {
			ledger, err := c.Create("/ledgers/L", nil, zk.FlagSequence, acl)
			if err != nil {
				continue
			}
			ledgers, stat, err := get(c, "/log")
			if err != nil {
				_ = create(c, "/log", ledger, 0)
			} else {
				for old := range strings.FieldsSeq(ledgers) {
					_ = set(c, old, "fenced", -1)
				}
				if set(c, "/log", ledgers+" "+ledger, stat.Version) != nil && e.flawed {
					_ = remove(c, ledger)
					continue
				}
			}
			if ledgers, _, _ = get(c, "/log"); strings.Contains(ledgers, ledger) {
				return ledger
			}
			_ = remove(c, ledger)
		}
	}
	e.Service("segmentstore", func(p *sim.Process) error {
		c := p.Client()
		for ledger := open(c); appended < 8; appended++ {
			p.Sleep(1100 * ms)
			_ = set(c, ledger, fmt.Sprint(appended), -1)
		}
		return nil
	})
	for i := range 3 {
		name := fmt.Sprint("bookie", i)
		e.Service(name, func(p *sim.Process) error { return stayRegistered(p, "/"+name) })
	}
	e.Finally(func() error {
		ledgers, _ := e.peek("/log")
		for ledger := range strings.FieldsSeq(ledgers) {
			if _, ok := e.peek(ledger); !ok {
				return errors.New("the log names a deleted ledger")
			}
		}
		return nil
	})
}

package deep

import (
	"errors"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

// After the failover controller of HDFS. The winner of the lock must fence the
// name node that the breadcrumb names. This one overwrites the breadcrumb first.
// Interrupted there, it leaves no trace of the old active, whose own controller
// is still away. The twin fences first.
func hdfsFailover(e *env) {
	e.mkdir("/breadcrumb")
	e.bystanders(2, 8, 3*sec)
	active, promised := map[string]bool{}, map[string]int64{} // The name nodes outlive their controllers.
	order := func(node string, epoch int64, activate bool) (obeyed bool) {
		if epoch >= promised[node] {
			promised[node], active[node] = epoch, activate
		}
		return epoch == promised[node]
	}
	nodes := []string{"nn0", "nn1", "nn2"}
	for _, me := range nodes {
		e.Service("zkfc-"+me, func(p *sim.Process) error {
			p.Sleep(9 * sec) // It first watches the health of its name node.
			for c := p.Client(); ; {
				_ = create(c, "/lock", me, zk.FlagEphemeral)
				_, lock, gone, err := getW(c, "/lock")
				if err != nil {
					continue
				}
				active[me] = false
				if lock.EphemeralOwner != c.SessionID() {
					await(p, gone)
					continue
				}
				epoch := lock.Czxid
				order(me, epoch, false)
				old, crumb, err := get(c, "/breadcrumb")
				if err != nil {
					return err
				}
				fence := func() bool {
					if old == "" {
						return true
					}
					p.Sleep(1500 * ms) // It logs in to the other machine.
					return order(old, epoch, false)
				}
				overwrite := func() bool { return set(c, "/breadcrumb", me, crumb.Version) == nil }
				if e.flawed && overwrite() && fence() || !e.flawed && fence() && overwrite() {
					order(me, epoch, true)
					await(p, gone)
				}
			}
		})
	}
	e.Invariant(func() error {
		if len(slices.DeleteFunc(slices.Clone(nodes), func(node string) bool { return !active[node] })) > 1 {
			return errors.New("two active name nodes")
		}
		return nil
	})
}

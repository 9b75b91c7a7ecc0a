package overlaid

import (
	"net"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
)

func TestEachMemberHasAHostOfItsOwn(t *testing.T) {
	sim.Check(t, alone(func(w *sim.World, p *sim.Process) error {
		members := make(map[string]int) // by host
		for _, address := range p.Servers() {
			conn, _, err := zk.Connect([]string{address}, 10*time.Second)
			if err != nil {
				return err
			}
			defer conn.Close()
			if _, _, err := conn.Exists("/"); err != nil {
				return err
			}
			host, _, _ := net.SplitHostPort(address)
			sessions := w.Server().Sessions()
			members[host] = sessions[len(sessions)-1].Member
		}
		return bugIf(members["127.0.0.1"] != 0 || members["127.0.0.2"] != 1 || members["127.0.0.3"] != 2)
	}), noFaults, sim.Ensemble(3), sim.Runs(10))
}

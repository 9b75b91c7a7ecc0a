package published

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/zksim/zksim/fuzz/published/tickets"
	"github.com/zksim/zksim/sim"
)

// rollout is three replicas of one release, which are restarted in turn as another.
type rollout struct {
	from, to               string
	crashFlaw, upgradeFlaw bool
}

var hosts = []string{"serials-1", "serials-2", "serials-3"}

func (r rollout) scenario(w *sim.World) {
	for _, replica := range rollOut(w, "./serials/"+r.from, "./serials/"+r.to, fmt.Sprint("--keep-saved-block=", r.crashFlaw)) {
		replica.Setenv("SERIALS_LEAVE_NO_GAPS", fmt.Sprint(r.upgradeFlaw))
	}
	w.Driver("buyer", buy)
}

func rollOut(w *sim.World, from, to string, args ...string) (replicas []*sim.Program) {
	for _, host := range hosts {
		replica := w.Program(host, from, args...)
		replica.Setenv("SERIALS_ZOOKEEPER", "zookeeper:2181")
		replicas = append(replicas, replica)
	}
	w.Driver("operator", func(p *sim.Process) error {
		for _, replica := range replicas {
			p.Sleep(12 * time.Second)
			replica.Upgrade(to)
			replica.Signal(syscall.SIGTERM)
		}
		return nil
	})
	return replicas
}

// buy asks each host in turn, and must never get a number twice.
func buy(p *sim.Process) error {
	var clients []*tickets.Client
	for _, host := range hosts {
		client, err := tickets.NewClient(host)
		if err != nil {
			return err
		}
		clients = append(clients, client)
	}
	had := make(map[int64]bool)
	for i := range 15 {
		ctx, cancel := context.WithTimeout(p.Context(), 2*time.Second)
		number, err := clients[i%len(clients)].Take(ctx)
		cancel()
		if err == nil && had[number] {
			return fmt.Errorf("number %d was handed out twice", number)
		}
		had[number] = true
		p.Sleep(3 * time.Second)
	}
	return nil
}

func TestFlawsOfAProgramAreFoundAndReplayInANewProcess(t *testing.T) {
	for name, flawed := range map[string]rollout{"crash": {"v1", "v1", true, false}, "upgrade": {"v1", "v2", false, true}} {
		t.Run(name, func(t *testing.T) {
			f := sim.Explore(t, flawed.scenario, sim.Seed(1), sim.Parallel(2)).Failure
			if f == nil || !strings.HasSuffix(f.Err.Error(), "was handed out twice") || strings.Contains(f.String(), "FAULT crash") != flawed.crashFlaw {
				t.Fatal(f)
			}
			t.Log(f)
			if os.Getenv("ZKSIM_REPLAY") != "" {
				return
			}
			replay := exec.Command(os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
			replay.Env = append(os.Environ(), "ZKSIM_REPLAY="+f.Token)
			out, err := replay.CombinedOutput()
			words := func(text string) string { return strings.Join(strings.Fields(text), " ") }
			if err != nil || !strings.Contains(words(string(out)), words(f.Trace.String())) {
				t.Fatal(err, string(out))
			}
		})
	}
}

func TestTheMendedProgramPasses(t *testing.T) {
	sim.Check(t, rollout{from: "v1", to: "v2"}.scenario, sim.Runs(300), sim.Parallel(2))
}

func TestTheFlawsOfAProgramNeedTheirCauses(t *testing.T) {
	sim.Check(t, rollout{"v1", "v1", true, false}.scenario, sim.Faults(3, sim.Disconnect, sim.Delay, sim.Partition), sim.Runs(50), sim.Parallel(2))
	sim.Check(t, rollout{"v2", "v2", false, true}.scenario, sim.Runs(50), sim.Parallel(2))
}

package overlaid

import (
	"errors"
	"log"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/sim/scenarios"
)

func TestAServiceMayExitForAFaultButNotAgainAndAgain(t *testing.T) {
	exitsOn := func(path string) sim.Scenario {
		return func(w *sim.World) {
			w.Service("a", func(p *sim.Process) error {
				conn, _, _ := zk.Connect(p.Servers(), 10*time.Second)
				for {
					if _, _, err := conn.Get(path); err != nil {
						log.Fatal(err)
					}
					time.Sleep(10 * time.Second)
				}
			})
		}
	}
	sim.Check(t, exitsOn("/"), sim.Runs(200))
	wantText(t, mustFail(t, exitsOn("/missing")).Err.Error(), "exited 10 times in a row", "node does not exist")
}

func TestAServiceWithTheShippedClientRestarts(t *testing.T) {
	scenario := func(w *sim.World) {
		w.Service("a", func(p *sim.Process) error {
			for {
				_, _ = p.Client().Create("/a", nil, zk.FlagEphemeral, open)
				time.Sleep(10 * time.Second)
			}
		})
		w.Eventually(func() error {
			exists, _, _ := w.Admin().Exists("/a")
			return bugIf(!exists)
		})
	}
	sim.Check(t, scenario, sim.StockClient(), sim.Runs(100))
}

func TestBuiltInScenariosGetTheSameVerdicts(t *testing.T) {
	for _, s := range scenarios.All() {
		t.Run(s.Name, func(t *testing.T) {
			result := sim.Explore(t, s.Run, append(s.Options, sim.Seed(1))...)
			if failed := result.Failure != nil; failed != s.Flawed || failed && errors.Is(result.Failure.Err, sim.ErrNondeterministic) {
				t.Fatal(result, result.Failure)
			}
		})
	}
}

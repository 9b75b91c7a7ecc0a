package overlaid

import (
	"errors"
	"fmt"
	"log"
	"os"
	"sync"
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
			options := []sim.Option{sim.Seed(1)}
			if !s.Flawed {
				options = append(options, sim.EnforceRules())
			}
			if !s.Flawed && os.Getenv("CI") != "true" {
				options = append(options, sim.Runs(20))
			}
			result := sim.Explore(t, s.Run, append(s.Options, options...)...)
			if failed := result.Failure != nil; failed != s.Flawed || failed && errors.Is(result.Failure.Err, sim.ErrNondeterministic) {
				t.Fatal(result, result.Failure)
			}
		})
	}
}

func TestASlowCrashLoopFails(t *testing.T) {
	for _, lifetime := range []time.Duration{time.Millisecond, 20 * time.Second} {
		f := mustFail(t, func(w *sim.World) {
			w.Service("a", func(p *sim.Process) error {
				call(p)
				time.Sleep(lifetime)
				os.Exit(1)
				return nil
			})
		}, noFaults)
		wantText(t, f.Err.Error(), "exited 10 times in a row")
	}
}

func TestAnEventualCheckWaitsForAMutex(t *testing.T) {
	judging := func(broken bool) sim.Scenario {
		return func(w *sim.World) {
			var mu sync.Mutex
			w.Service("a", func(p *sim.Process) error {
				for range time.Tick(5 * time.Second) {
					mu.Lock()
					call(p)
					mu.Unlock()
				}
				return nil
			})
			w.Eventually(func() error {
				mu.Lock()
				defer mu.Unlock()
				return bugIf(broken)
			})
		}
	}
	sim.Check(t, judging(false), sim.Runs(50))
	mustFail(t, judging(true))
}

func TestAServiceThatExitsDuringAnEventualCheckIsFollowedUp(t *testing.T) {
	exiting := func(times int) sim.Scenario {
		return func(w *sim.World) {
			lives := 0
			w.Service("a", func(p *sim.Process) error {
				lives++
				call(p)
				if lives == 1 {
					p.Sleep(time.Minute + 5*time.Second)
				}
				if lives <= times {
					os.Exit(1)
				}
				return nil
			})
			w.Eventually(func() error { return nil })
			w.Finally(func() error {
				if sessions := w.Server().Sessions(); len(sessions) != 1 {
					return fmt.Errorf("%d sessions", len(sessions))
				}
				return nil
			})
		}
	}
	sim.Check(t, exiting(1), noFaults, sim.Runs(20), sim.StuckAfter(time.Second))
	wantText(t, mustFail(t, exiting(100), noFaults, sim.Runs(1)).Err.Error(), "exited 10 times")
}

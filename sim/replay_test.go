package sim_test

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/sim/scenarios"
)

// ZKSIM_RUNS makes this longer.
func TestEveryRunReplays(t *testing.T) {
	everyFault := sim.Faults(3, sim.Disconnect, sim.Delay, sim.Partition, sim.Crash, sim.Failover, sim.Pause, sim.Expire)
	for _, s := range scenarios.All() {
		if strings.HasPrefix(s.Name, "shipped-") { // It differs from another only in its options.
			continue
		}
		variants := map[string][]sim.Option{
			"fake":     {sim.Runs(inCIOr(60, 20)), everyFault},
			"ensemble": {sim.Runs(inCIOr(30, 10)), everyFault, sim.Ensemble(3)},
			"stock":    {sim.Runs(inCIOr(4, 2)), sim.StockClient()},
		}
		if strings.HasPrefix(s.Name, "go-zookeeper") {
			variants = map[string][]sim.Option{"stock": {sim.Runs(20), everyFault, sim.StuckAfter(10 * time.Minute)}}
		} else if s.Flawed {
			delete(variants, "stock") // A stuck stock client pings for a virtual day.
		}
		for name, opts := range variants {
			t.Run(name+"/"+s.Name, func(t *testing.T) {
				if err := sim.ReplayEach(t, s.Run, append(opts, sim.Seed(1))...); err != nil {
					t.Fatal(err)
				}
			})
		}
	}
}

func TestATokenThatDoesNotFitNeverPasses(t *testing.T) {
	flawed, _ := scenarios.Find("no-relist")
	token := mustFail(t, flawed.Run).Token
	if !regexp.MustCompile(`^z4[\w-]{8,60}$`).MatchString(token) {
		t.Fatalf("token %q is long, or unsafe in a shell", token)
	}
	for _, other := range []sim.Scenario{flawed.Twin, builtIn(t, "mutex"), builtIn(t, "timeout-grants")} {
		wantIs(t, mustFail(t, other, sim.Replay(token)), sim.ErrStaleToken)
	}
	wantIs(t, mustFail(t, flawed.Run, sim.Replay("z0"+token[2:])), sim.ErrStaleToken)
	for _, damaged := range []string{token[:len(token)-3], token + "AA", "z4", "z4!"} {
		wantText(t, mustFail(t, flawed.Run, sim.Replay(damaged)).String(), "is damaged")
	}
	wantText(t, mustFail(t, flawed.Run, sim.Replay(" "+token+"\n")).String(), "two holders")
}

func TestAFailureThatDoesNotRepeatIsStillReported(t *testing.T) {
	runs := 0
	f := mustFail(t, alone(func(_ *sim.World, p *sim.Process) error {
		_, _, _ = p.Client().Get("/")
		runs++
		if runs == 1 {
			_, _, _ = p.Client().Children("/")
			return errBug
		}
		_, _, _ = p.Client().Exists("/")
		return nil
	}), noFaults)
	wantIs(t, f, sim.ErrNondeterministic)
	wantText(t, f.String(), errBug.Error(), "step 4 was the first that differed", "usual causes")
}

func TestTheOrderOfSetWatchesDoesNotUpsetAReplay(t *testing.T) {
	scenario := func(w *sim.World) {
		nodes := []string{"/p", "/q", "/r", "/s"}
		w.Go("watcher", func(p *sim.Process) error {
			var followers sync.WaitGroup
			for i, node := range nodes {
				if _, _, events, err := p.Client().ExistsW(node); err == nil {
					followers.Go(func() {
						<-events
						for range i {
							_, _, _ = p.Client().Get(node)
						}
					})
				}
			}
			followers.Wait()
			return nil
		})
		w.Go("writer", func(p *sim.Process) error {
			p.Sleep(time.Second)
			for _, node := range nodes {
				_, _ = w.Admin().Create(node, nil, 0, open)
			}
			return nil
		})
	}
	if err := sim.ReplayEach(t, scenario, sim.StockClient(), sim.Faults(1, sim.Disconnect), sim.Runs(60), sim.Seed(1)); err != nil {
		t.Fatal(err)
	}
}

func TestGoroutinesThatRaceToMakeTheSameCallReplay(t *testing.T) {
	scenario := func(unwanted int) sim.Scenario {
		return alone(func(_ *sim.World, p *sim.Process) (err error) {
			var racers sync.WaitGroup
			for i := range 3 {
				racers.Go(func() {
					if _, lost := p.Client().Create("/x", nil, 0, open); lost == nil && i == unwanted {
						err = errBug
					}
					for range i {
						_, _, _ = p.Client().Exists(fmt.Sprint("/x/", i))
					}
				})
			}
			racers.Wait()
			return err
		})
	}
	for seed := range uint64(9) {
		wantIs(t, mustFail(t, scenario(int(seed%3)), noFaults, sim.Seed(seed)), errBug)
	}
	if result := sim.Explore(t, scenario(-1), noFaults, sim.Exhaustive()); !result.Exhausted {
		t.Fatal(result, result.Failure)
	}
}

// TestFailingCheck is run by the test below.
func TestFailingCheck(t *testing.T) {
	if os.Getenv("ZKSIM_TEST_CHILD") == "" {
		t.Skip("it fails on purpose")
	}
	t.Chdir(t.TempDir()) // The failure is saved there.
	t.Run("it's (odd)", func(t *testing.T) {
		sim.Check(t, builtIn(t, "mutex"), sim.Runs(5))
		sim.Check(t, builtIn(t, "watch-before-exists"))
	})
}

func TestCheckPrintsACommandThatRepeatsTheFailure(t *testing.T) {
	shell := func(command string) string {
		cmd := exec.Command("sh", "-c", command, os.Args[0])
		cmd.Env = append(os.Environ(), "ZKSIM_TEST_CHILD=1")
		out, err := cmd.CombinedOutput()
		if err == nil {
			t.Fatalf("%s passed:\n%s", command, out)
		}
		return string(out)
	}
	first := shell(`"$0" -test.run TestFailingCheck`)
	m := regexp.MustCompile(`replay: +(\S+) go test -run (.*) github.com/zksim/zksim/sim\n`).FindStringSubmatch(first)
	if m == nil {
		t.Fatalf("no command in:\n%s", first)
	}
	trace := regexp.MustCompile(`(?s)1  0s.*The tree at the end`)
	again := shell(fmt.Sprintf(`%s "$0" -test.run %s`, m[1], m[2]))
	if trace.FindString(again) == "" || trace.FindString(again) != trace.FindString(first) {
		t.Fatalf("first:\n%s\nagain:\n%s", first, again)
	}
	wantText(t, again, "searched: 1 run,", "can never fire")
}

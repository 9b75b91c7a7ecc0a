package overlaid

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// replicas are services with no check.
func replicas(count int, run func(*sim.Process, zkclient.Client)) sim.Scenario {
	return func(w *sim.World) {
		for _, parent := range []string{"/line", "/config"} {
			_, _ = w.Admin().Create(parent, nil, 0, open)
		}
		for n := range count {
			w.Service(fmt.Sprint("web-", n+1), func(p *sim.Process) error {
				run(p, p.Client())
				select {}
			})
		}
	}
}

// untilAnswered repeats a call that a fault has struck.
func untilAnswered(call func() error) error {
	for ; ; time.Sleep(time.Second) {
		if err := call(); !zkclient.LinkFailed(err) && !errors.Is(err, zk.ErrSessionExpired) {
			return err
		}
	}
}

func claim(c zkclient.Client, node string) error {
	return untilAnswered(func() error {
		_, err := c.Create(node, nil, zk.FlagEphemeral, open)
		return err
	})
}

// awaitGone returns at once if the node is not there, unless it is careless.
func awaitGone(c zkclient.Client, node string, isCareless bool) {
	if exists, _, changed, err := c.ExistsW(node); err == nil && (exists || isCareless) {
		<-changed
	}
}

// registers makes its node again after a pause.
func registers(pause func()) sim.Scenario {
	return replicas(2, func(p *sim.Process, c zkclient.Client) {
		for ; ; pause() {
			_ = claim(c, "/"+p.Name())
			awaitGone(c, "/"+p.Name(), false)
		}
	})
}

var registersOnce = replicas(2, func(p *sim.Process, c zkclient.Client) { _ = claim(c, "/"+p.Name()) })

var registersAndLocks = replicas(2, func(p *sim.Process, c zkclient.Client) {
	_, _, _ = c.Exists("/line")
	_ = claim(c, "/"+p.Name())
	for ; ; time.Sleep(20 * time.Second) {
		_, _, _ = c.Exists("/")
		_ = recipes.NewMutex(c, "/line").Do(p.Context(), func(context.Context, *recipes.Hold) error {
			time.Sleep(time.Second)
			return nil
		})
	}
})

// sharesAName has services take turns at a lock that is one node.
func sharesAName(isCareless bool, release func(zkclient.Client)) sim.Scenario {
	return replicas(2, func(_ *sim.Process, c zkclient.Client) {
		for ; ; time.Sleep(30 * time.Second) {
			for claim(c, "/lock") != nil {
				awaitGone(c, "/lock", isCareless)
			}
			time.Sleep(10 * time.Second)
			release(c)
		}
	})
}

func deleteOnce(c zkclient.Client) { _ = c.Delete("/lock", -1) }

// queues has services take turns at a lock that is a line. Each try makes a node.
func queues(count int, isCareless bool, hold time.Duration) sim.Scenario {
	return replicas(count, func(_ *sim.Process, c zkclient.Client) {
		for ; ; time.Sleep(time.Second) {
			own, err := c.Create("/line/n-", nil, zk.FlagEphemeralSequential, open)
			for err == nil {
				var names []string
				names, _, err = c.Children("/line")
				slices.Sort(names)
				rank := slices.Index(names, path.Base(own))
				if rank <= 0 {
					break
				}
				awaitGone(c, "/line/"+names[rank-1], isCareless)
			}
			if err == nil {
				time.Sleep(hold)
				_ = untilAnswered(func() error { return c.Delete(own, -1) })
			}
		}
	})
}

func only(rule sim.Rule) (opts []sim.Option) {
	for _, other := range []sim.Rule{"lost-registration", "blocking-orphan", "waits-for-gone-node", "foreign-delete"} {
		if other != rule {
			opts = append(opts, sim.IgnoreRule(other))
		}
	}
	return opts
}

func TestEachRuleFailsARunAndPointsAtTheLine(t *testing.T) {
	const forEver = 1000 * time.Hour
	source, _ := os.ReadFile("rules_test.go")
	for name, c := range map[string]struct {
		scenario   sim.Scenario
		rule       sim.Rule
		says, line string
		faults     sim.Option
	}{
		"after a restart":     {registersOnce, "lost-registration", "earlier session", "c.Create(node", sim.Faults(1, sim.Crash)},
		"after an expiry":     {registersOnce, "lost-registration", "went with its session", "c.Create(node", sim.Faults(1, sim.Partition)},
		"beside a lock":       {registersAndLocks, "lost-registration", "/web-", "c.Create(node", sim.Faults(1, sim.Partition)},
		"a second node":       {queues(2, false, 5*time.Second), "blocking-orphan", "first node under /line", `c.Create("/line`, sim.Faults(1, sim.Disconnect)},
		"behind a leader":     {queues(2, false, forEver), "blocking-orphan", "first node under /line", `c.Create("/line`, sim.Faults(1, sim.Disconnect)},
		"a lost delete":       {replicas(2, lockOnce), "blocking-orphan", "its delete was lost", `c.Delete("/lock"`, sim.Faults(1, sim.Disconnect)},
		"a gone predecessor":  {queues(2, true, 0), "waits-for-gone-node", "a node under /line", "c.ExistsW", sim.Faults(1, sim.Disconnect)},
		"a gone standby":      {queues(3, true, forEver), "waits-for-gone-node", "a node under /line", "c.ExistsW", sim.Faults(2, sim.Crash, sim.Expire)},
		"the next one's node": {sharesAName(false, deleteOnce), "foreign-delete", "deleted /lock as its own", `c.Delete("/lock"`, sim.Faults(1, sim.Expire)},
	} {
		t.Run(name, func(t *testing.T) {
			opts := append(only(c.rule), c.faults, sim.Runs(3000))
			f := mustFail(t, c.scenario, opts...)
			t.Log(f)
			wantIs(t, f, sim.ErrRuleBroken)
			wantText(t, f.String(), string(c.rule)+": ", c.says, fmt.Sprintf("sim.IgnoreRule(%q, ", c.rule))
			place := regexp.MustCompile(`\(step (\d+), rules_test.go:(\d+)\)$`).FindStringSubmatch(f.Err.Error())
			if place == nil {
				t.Fatal("no step or line")
			}
			step, _ := strconv.Atoi(place[1])
			line, _ := strconv.Atoi(place[2])
			wantText(t, strings.Split(string(source), "\n")[line-1], c.line)
			wantText(t, fmt.Sprint(f.Trace[step-1].Source, f.Trace[step-1].Notes), "rules_test.go:"+place[2])
			if again := sim.Explore(t, c.scenario, append(opts, sim.Replay(f.Token))...).Failure; again.Err.Error() != f.Err.Error() {
				t.Errorf("it replays as %v", again)
			}
		})
	}
}

// lockOnce knows a node of its own when it sees one, and so is left with nothing but a lost delete to go wrong.
func lockOnce(_ *sim.Process, c zkclient.Client) {
	for claim(c, "/lock") != nil {
		if _, stat, err := c.Exists("/lock"); err == nil && stat.EphemeralOwner == c.SessionID() {
			break
		}
		time.Sleep(time.Second)
	}
	time.Sleep(5 * time.Second)
	deleteOnce(c)
}

func TestASlowRecoveryPasses(t *testing.T) {
	for name, pause := range map[string]func(){
		"ten minutes": func() { time.Sleep(10 * time.Minute) },
		"two hours":   func() { time.Sleep(110 * time.Minute) },
		"a day":       func() { time.Sleep(24 * time.Hour) },
		"so many ticks": func() {
			for range 1800 {
				time.Sleep(time.Second)
			}
		},
	} {
		t.Run(name, func(t *testing.T) { sim.Check(t, registers(pause), sim.Seed(1), sim.Runs(100)) })
	}
}

func TestANodeForStartingUpIsNoRegistration(t *testing.T) {
	for name, run := range map[string]func(*sim.Process, zkclient.Client){
		"one is picked": func(_ *sim.Process, c zkclient.Client) { _ = claim(c, "/init") },
		"one seeds the data": func(_ *sim.Process, c zkclient.Client) {
			for ; ; time.Sleep(time.Second) {
				if isReady, _, _ := c.Exists("/ready"); isReady {
					return
				}
				if claim(c, "/init") == nil {
					_, _ = c.Create("/ready", nil, 0, open)
				}
			}
		},
		"a barrier": func(p *sim.Process, c zkclient.Client) {
			for names, tries := []string(nil), 0; len(names) < 2 && tries < 30; tries++ {
				_ = claim(c, "/line/"+p.Name())
				names, _, _ = c.Children("/line")
				time.Sleep(time.Second)
			}
		},
	} {
		t.Run(name, func(t *testing.T) { sim.Check(t, replicas(2, run), sim.Seed(1), sim.Runs(200)) })
	}
}

func TestARuleCanBeTurnedOff(t *testing.T) {
	for pattern, fails := range map[string]bool{"/web-*": false, "/": false, "/web-1": true, "/other": true} {
		result := sim.Explore(t, registersOnce, sim.Seed(1), sim.Runs(200), sim.IgnoreRule("lost-registration", pattern))
		if (result.Failure != nil) != fails || len(result.Advice) > 0 {
			t.Errorf("for %s: %v, %v", pattern, result.Failure, result.Advice)
		}
	}
	wantText(t, sim.Explore(t, registersOnce, sim.IgnoreRule("lost")).Failure.Err.Error(), `no rule "lost"`, "lost-registration")
	wantText(t, sim.Explore(t, registersOnce, sim.IgnoreRule("lost-watch", "web")).Failure.Err.Error(), `"web" is no path`)
}

func withACheck(s sim.Scenario) sim.Scenario {
	return func(w *sim.World) {
		s(w)
		w.Invariant(func() error { return nil })
	}
}

func TestEnforceRulesFailsAScenarioThatHasACheck(t *testing.T) {
	wantIs(t, mustFail(t, withACheck(registersOnce), sim.EnforceRules()), sim.ErrRuleBroken)
}

// edited has a driver change the configuration, and its children, now and then.
func edited(s sim.Scenario) sim.Scenario {
	return func(w *sim.World) {
		s(w)
		w.Driver("editor", func(p *sim.Process) error {
			for i := range 5 {
				_, _ = p.Client().Set("/config", fmt.Append(nil, i), -1)
				_, _ = p.Client().Create(fmt.Sprint("/config/key-", i), nil, 0, open)
				p.Sleep(7 * time.Second)
			}
			return nil
		})
	}
}

// follows calls giveUp once its watch has failed.
func follows(giveUp func(zkclient.Client)) sim.Scenario {
	return edited(replicas(1, func(_ *sim.Process, c zkclient.Client) {
		for {
			if _, _, changed, err := c.GetW("/config"); err != nil || (<-changed).Err != nil {
				giveUp(c)
				return
			}
		}
	}))
}

func readsEachChildOnce(_ *sim.Process, c zkclient.Client) {
	for seen := make(map[string]bool); ; time.Sleep(time.Second) {
		names, _, changed, err := c.ChildrenW("/config")
		for _, name := range names {
			if !seen[name] {
				seen[name] = true
				_, _, _ = c.Get("/config/" + name)
			}
		}
		if err == nil {
			<-changed
		}
	}
}

func publish(p *sim.Process, c zkclient.Client) {
	_ = untilAnswered(func() error {
		_, err := c.Set("/config", []byte(p.Name()), -1)
		return err
	})
}

func leadsBlindly(p *sim.Process, c zkclient.Client) {
	for claim(c, "/leader") != nil {
		awaitGone(c, "/leader", false)
	}
	for ; ; time.Sleep(5 * time.Second) {
		publish(p, c)
	}
}

func replacesItsClient(p *sim.Process, _ zkclient.Client) {
	for {
		conn, _, err := zk.Connect(p.Servers(), 10*time.Second)
		for ; err == nil; time.Sleep(time.Second) {
			_, _, err = conn.Get("/config")
		}
	}
}

func spins(c zkclient.Client) {
	for ; ; time.Sleep(50 * time.Millisecond) {
		_, _, _ = c.Get("/config")
	}
}

func exitsOnce(w *sim.World) {
	hasExited := false
	replicas(1, func(p *sim.Process, _ zkclient.Client) {
		call(p)
		if !hasExited {
			hasExited = true
			os.Exit(1)
		}
	})(w)
}

func TestAdviceFailsNothingAndItsTokenShowsTheRun(t *testing.T) {
	for rule, scenario := range map[sim.Rule]sim.Scenario{
		"lost-registration": withACheck(registersOnce),
		"undone-write":      replicas(2, publish),
		"former-holder":     withACheck(replicas(2, leadsBlindly)),
		"dropped-read":      edited(replicas(1, readsEachChildOnce)),
		"lost-watch":        follows(func(zkclient.Client) {}),
		"busy-loop":         follows(spins),
		"leaked-sessions":   replicas(1, replacesItsClient),
		"unprovoked-exit":   exitsOnce,
	} {
		t.Run(string(rule), func(t *testing.T) {
			result := sim.Explore(t, scenario, sim.Seed(1), sim.Runs(300))
			isWanted := func(a sim.Advice) bool { return a.Rule == rule }
			i := slices.IndexFunc(result.Advice, isWanted)
			if result.Failure != nil || i < 0 || slices.ContainsFunc(result.Advice[i+1:], isWanted) {
				t.Fatal(result.Failure, result.Advice)
			}
			shown := sim.Explore(t, scenario, sim.Replay(result.Advice[i].Token)).Failure
			t.Log(shown)
			wantIs(t, shown, sim.ErrRuleBroken)
			wantText(t, shown.Err.Error(), string(rule)+": ", "(step ")
			if strings.Count(shown.Trace.String(), "FAULT") > 2 {
				t.Error("it has not been shrunk")
			}
		})
	}
}

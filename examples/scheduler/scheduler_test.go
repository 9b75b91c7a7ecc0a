package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/zkmem/zkclient"
	"github.com/zksim/zksim/zkmem/zktest"
)

const brokenRun = `{"job":"broken","number":1}`

// books are what a fleet has done.
type books struct {
	mu      sync.Mutex
	tries   map[Run]int
	ends    map[string]int // how often each run has succeeded or been alerted, by its JSON
	changed chan struct{}
}

func newBooks() *books {
	return &books{tries: map[Run]int{}, ends: map[string]int{}, changed: make(chan struct{}, 1)}
}

// execute fails "broken" always, and "flaky" the first time for each run.
func (b *books) execute(_ context.Context, run Run) error {
	b.mu.Lock()
	b.tries[run]++
	tries := b.tries[run]
	b.mu.Unlock()
	if run.Job == "broken" || run.Job == "flaky" && tries == 1 {
		return errors.New("failed")
	}
	b.end(fmt.Append(nil, run))
	return nil
}

func (b *books) end(what []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ends[string(what)]++
	select {
	case b.changed <- struct{}{}:
	default:
	}
}

func (b *books) have(wanted ...string) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, what := range wanted {
		if b.ends[what] == 0 {
			return fmt.Errorf("%s is not among %v", what, b.ends)
		}
	}
	return nil
}

func (b *books) await(wanted ...string) {
	for b.have(wanted...) != nil {
		<-b.changed
	}
}

func (b *books) scheduler(c zkclient.Client, root, name string) *Scheduler {
	return &Scheduler{
		Client: c, Root: root, Name: name, Log: slog.New(slog.DiscardHandler), Execute: b.execute, Alert: b.end,
		Retries: []recipes.ConsumeOption{recipes.WithMaxAttempts(4), recipes.WithBackoff(10*time.Millisecond, time.Second)},
	}
}

func TestFleet(t *testing.T) { zktest.Run(t, testFleet) }

func TestFleetOnRealZooKeeper(t *testing.T) {
	zktest.Run(t, testFleet, zktest.Servers(realzk.Start(t).Addrs()...))
}

func testFleet(t *testing.T, env *zktest.Env) {
	b := newBooks()
	start := func(name string) (stop func()) {
		ctx, cancel := context.WithCancel(t.Context())
		s, done := b.scheduler(env.Client(), env.Root(), name), make(chan error, 1)
		go func() { done <- s.Serve(ctx) }()
		return func() {
			cancel()
			if err := <-done; !errors.Is(err, context.Canceled) {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
	operator := b.scheduler(env.Client(), env.Root(), "operator")
	publish := func(config string) {
		if err := operator.Publish(t.Context(), []byte(config)); err != nil {
			t.Fatal(err)
		}
	}
	for _, bad := range []string{
		`[{"name":"a/b","everySeconds":1}]`,
		`[{"name":"a","everySeconds":1,"times":-1}]`,
		`[{"name":"a","everySeconds":1}, {"name":"a","everySeconds":2}]`,
	} {
		if err := operator.Publish(t.Context(), []byte(bad)); err == nil {
			t.Errorf("%s was published", bad)
		}
	}
	publish("\ufeff[]\r\n") // as some editors save it

	stopA, stopB := start("a"), start("b")
	publish(`[{"name":"steady","everySeconds":0.05,"times":3}, {"name":"flaky","everySeconds":0.05,"times":2}, {"name":"broken","everySeconds":1,"times":1}]`)
	b.await("{steady 1}", "{steady 2}", "{steady 3}", "{flaky 1}", "{flaky 2}", brokenRun)
	stopA()
	publish(`[{"name":"steady","everySeconds":0.05,"times":4}, {"name":"flaky","everySeconds":0.05,"times":3}, {"name":"new","everySeconds":1,"times":1}]`)
	b.await("{steady 4}", "{flaky 3}", "{new 1}")
	stopB()

	if tries := b.tries[Run{"broken", 1}]; tries%4 != 0 { // A shard that moves may queue a run again.
		t.Errorf("the broken job was tried %d times", tries)
	}
	// The clients are still open, so only the shutdown can have freed these.
	owners, ownersErr := recipes.NewShards(operator.Client, env.Path("shards"), shardNames).Owners(t.Context())
	leader, leaderErr := recipes.NewElection(operator.Client, env.Path("leader")).Leader(t.Context())
	if err := errors.Join(ownersErr, leaderErr); err != nil || len(owners) > 0 || leader != nil {
		t.Errorf("after the shutdown: owners %v, leader %v, error %v", owners, leader, err)
	}
}

// Faults crash the processes, which start again, and cut them off from the cluster.
func TestFleetInASimulation(t *testing.T) {
	const config = `[{"name":"steady","everySeconds":20,"times":3}, {"name":"flaky","everySeconds":30,"times":2}, {"name":"broken","everySeconds":1,"times":1}]`
	runs := 60
	if os.Getenv("CI") == "true" {
		runs = 300
	}
	sim.Check(t, func(w *sim.World) {
		b := newBooks()
		w.Driver("operator", func(p *sim.Process) error {
			for {
				if err := b.scheduler(p.Client(), "/app", "").Publish(p.Context(), []byte(config)); !errors.Is(err, recipes.ErrOutcomeUnknown) {
					return err
				}
			}
		})
		for _, name := range []string{"a", "b"} {
			w.Service(name, func(p *sim.Process) error { return b.scheduler(p.Client(), "/app", name).Serve(p.Context()) })
		}
		w.Eventually(func() error {
			return b.have("{steady 1}", "{steady 2}", "{steady 3}", "{flaky 1}", "{flaky 2}", brokenRun)
		})
	}, sim.Runs(runs), sim.Seed(1), sim.Faults(3))
}

package main

import (
	"context"
	"encoding/json"
	"log/slog"
	"sync"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem/zkclient"
)

const workers = 2

var shardNames = []string{"0", "1", "2", "3"}

// Run is one execution of a job. It is made at least once, so use it as a key against repeats.
type Run struct {
	Job    string `json:"job"`
	Number int    `json:"number"`
}

// Scheduler is one process of the fleet.
type Scheduler struct {
	Client     zkclient.Client
	Root, Name string
	Log        *slog.Logger
	Execute    func(context.Context, Run) error
	Alert      func(item []byte) // called by the leader, for what has failed for good
	Retries    []recipes.ConsumeOption
}

// Serve plays every part until ctx ends or one of them fails. When it returns, all
// work that was finished is acknowledged, and the shards and the lead are free.
func (s *Scheduler) Serve(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var parts sync.WaitGroup
	start := func(part func() error) { parts.Go(func() { stop(part()) }) }

	config := &liveConfig{changed: make(chan struct{})}
	queue := recipes.NewQueue(s.Client, s.Root+"/runs")
	start(func() error { return s.followConfig(ctx, config) })
	start(func() error {
		shards := recipes.NewShards(s.Client, s.Root+"/shards", shardNames)
		return shards.Run(ctx, s.Name, func(ctx context.Context, shard string, _ *recipes.Hold) error {
			return s.queueRuns(ctx, shard, config, queue)
		})
	})
	for range workers {
		start(func() error { return queue.Consume(ctx, s.execute, s.Retries...) })
	}
	start(func() error {
		election := recipes.NewElection(s.Client, s.Root+"/leader")
		return election.Lead(ctx, []byte(s.Name), func(ctx context.Context, _ *recipes.Hold) error {
			return queue.DeadLetters().Consume(ctx, s.alert)
		})
	})
	parts.Wait()
	return context.Cause(ctx)
}

func (s *Scheduler) execute(ctx context.Context, item *recipes.Item) error {
	var run Run
	if err := json.Unmarshal(item.Data, &run); err != nil {
		return err
	}
	return s.Execute(ctx, run)
}

func (s *Scheduler) alert(_ context.Context, item *recipes.Item) error {
	s.Alert(item.Data)
	return nil
}

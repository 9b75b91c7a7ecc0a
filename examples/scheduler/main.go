// Scheduler runs recurring jobs on a fleet of processes, and shows how the recipes
// fit together. Start any number, each with a name of its own:
//
//	$ zksim serve &
//	$ go run ./examples/scheduler -servers 127.0.0.1:2181 -name a -config examples/scheduler/jobs.json
//	$ go run ./examples/scheduler -servers 127.0.0.1:2181 -name b
//
// A job here only logs, and fails if its name begins with "broken".
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/zksim/zksim/zkmem/zkclient"
)

func main() {
	servers := flag.String("servers", "", "the ZooKeeper cluster, as host:port,... (required)")
	name := flag.String("name", "", "this process's name (required)")
	config := flag.String("config", "", "a JSON file of jobs to publish to the whole fleet")
	flag.Parse()
	if *servers == "" || *name == "" {
		log.Fatal("-servers and -name are required")
	}
	if err := run(*servers, *name, *config); !errors.Is(err, context.Canceled) {
		log.Fatal(err)
	}
}

func run(servers, name, configFile string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	client, err := zkclient.Connect(ctx, []string{servers}, 10*time.Second, zkclient.WithLogger(slog.Default()))
	if err != nil {
		return err
	}
	defer client.Close()

	s := &Scheduler{Client: client, Root: "/scheduler", Name: name, Log: slog.Default(), Execute: execute, Alert: alert}
	if configFile != "" {
		config, err := os.ReadFile(configFile)
		if err != nil {
			return err
		}
		if err := s.Publish(ctx, config); err != nil {
			return err
		}
	}
	return s.Serve(ctx)
}

func execute(_ context.Context, run Run) error {
	if strings.HasPrefix(run.Job, "broken") {
		return errors.New("this job always fails")
	}
	slog.Info("ran a job", "job", run.Job, "number", run.Number)
	return nil
}

func alert(item []byte) { slog.Error("a run has failed for good", "run", string(item)) }

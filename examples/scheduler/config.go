package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"regexp"
	"sync"

	"github.com/zksim/zksim/recipes"
)

// Job is something to run again and again.
type Job struct {
	Name         string  `json:"name"`
	EverySeconds float64 `json:"everySeconds"`
	Times        int     `json:"times"` // zero for no end
}

var jobName = regexp.MustCompile(`^[\w-]{1,100}$`)

func parseJobs(data []byte) (jobs []Job, err error) {
	const shortest, longest = 0.001, 1e9
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &jobs); err != nil {
		return nil, fmt.Errorf("the configuration is no list of jobs: %w", err)
	}
	named := map[string]bool{}
	for _, job := range jobs {
		switch {
		case !jobName.MatchString(job.Name) || named[job.Name]: // Its progress is stored under its name.
			return nil, fmt.Errorf("the job %q needs a name of its own, of letters, digits and dashes", job.Name)
		case job.EverySeconds < shortest || job.EverySeconds > longest || job.Times < 0:
			return nil, fmt.Errorf("the job %q needs an everySeconds from %v to %v, and no negative times", job.Name, shortest, longest)
		}
		named[job.Name] = true
	}
	return jobs, nil
}

// Publish gives the whole fleet a new list of jobs, in JSON.
func (s *Scheduler) Publish(ctx context.Context, config []byte) error {
	if _, err := parseJobs(config); err != nil {
		return err
	}
	_, err := recipes.NewValue(s.Client, s.Root+"/config").Update(ctx, func([]byte) ([]byte, error) { return config, nil })
	return err
}

// liveConfig is the latest good configuration.
type liveConfig struct {
	mu      sync.Mutex
	jobs    []Job
	changed chan struct{}
}

// get returns the jobs, and a channel that is closed when they change.
func (c *liveConfig) get() ([]Job, <-chan struct{}) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.jobs, c.changed
}

func (c *liveConfig) set(jobs []Job) {
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.changed)
	c.jobs, c.changed = jobs, make(chan struct{})
}

// followConfig keeps config up to date. A bad one is logged, and the one before it stays.
func (s *Scheduler) followConfig(ctx context.Context, config *liveConfig) error {
	for node, err := range recipes.NewValue(s.Client, s.Root+"/config").Watch(ctx) {
		if err != nil {
			return err
		}
		if !node.Exists() {
			continue
		}
		if jobs, err := parseJobs(node.Data); err != nil {
			s.Log.Error("ignored a configuration", "error", err)
		} else {
			config.set(jobs)
		}
	}
	return nil
}

package main

import (
	"context"
	"encoding/json"
	"errors"
	"hash/crc32"
	"time"

	"github.com/zksim/zksim/recipes"
)

func shardOf(job Job) string {
	return shardNames[crc32.ChecksumIEEE([]byte(job.Name))%uint32(len(shardNames))]
}

// progress is how far a job has got. It is stored, for the shard's next owner.
type progress struct {
	Queued int       `json:"queued"`
	Last   time.Time `json:"last"`
}

// queueRuns queues the runs of one shard's jobs as they fall due, until ctx ends.
func (s *Scheduler) queueRuns(ctx context.Context, shard string, config *liveConfig, queue *recipes.Queue) error {
	for {
		jobs, changed := config.get()
		var next time.Time
		for _, job := range jobs {
			if shardOf(job) != shard {
				continue
			}
			due, err := s.queueIfDue(ctx, job, queue)
			if errors.Is(err, recipes.ErrOutcomeUnknown) && ctx.Err() == nil {
				due = time.Now() // The stored progress tells what to do again.
			} else if err != nil {
				return err
			}
			if next.IsZero() || !due.IsZero() && due.Before(next) {
				next = due
			}
		}
		var timer <-chan time.Time
		if !next.IsZero() {
			timer = time.After(time.Until(next))
		}
		select {
		case <-timer:
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// queueIfDue returns when to call it again, or zero if the job is over. It queues
// a run before it notes that, so a crash in between repeats the run and never skips it.
func (s *Scheduler) queueIfDue(ctx context.Context, job Job, queue *recipes.Queue) (time.Time, error) {
	stored := recipes.NewValue(s.Client, s.Root+"/progress/"+job.Name)
	node, err := stored.Get(ctx)
	if err != nil {
		return time.Time{}, err
	}
	done, every := parseProgress(node.Data), time.Duration(job.EverySeconds*float64(time.Second))
	if job.Times > 0 && done.Queued >= job.Times {
		return time.Time{}, nil
	}
	if due := done.Last.Add(every); time.Now().Before(due) {
		return due, nil
	}

	done = progress{done.Queued + 1, time.Now()}
	run, err := json.Marshal(Run{job.Name, done.Queued})
	if err == nil {
		err = queue.Put(ctx, run)
	}
	if err != nil {
		return time.Time{}, err
	}
	_, err = stored.Update(ctx, func(old []byte) ([]byte, error) {
		if parseProgress(old).Queued >= done.Queued { // This process was paused, and the shard has moved on.
			return old, nil
		}
		return json.Marshal(done)
	})
	return done.Last.Add(every), err
}

func parseProgress(data []byte) (p progress) {
	_ = json.Unmarshal(data, &p) // A job with no progress starts from its first run.
	return p
}

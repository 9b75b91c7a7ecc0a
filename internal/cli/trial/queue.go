package trial

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem/zkclient"
	"github.com/zksim/zksim/zkmem/zktest"
)

// Queue has clients use a recipes.Queue for the given time, and returns a summary.
// It fails unless every item that was put is finished, and by one consumer only.
func Queue(ctx context.Context, env *zktest.Env, duration time.Duration) (string, error) {
	return run(ctx, env, env.Connect, duration, tryQueue)
}

// ledger follows the items of a queue.
type ledger struct {
	*trial
	queuePath string

	mu       sync.Mutex
	put      map[string]bool // true once Put has succeeded
	done     map[string]bool // true once Ack has succeeded, false if it may have
	progress int             // items handed out
}

func tryQueue(t *trial) string {
	l := &ledger{trial: t, queuePath: t.env.Path("queue"), put: make(map[string]bool), done: make(map[string]bool)}
	taking, stopTaking := context.WithCancel(t.ctx)
	var producers, consumers sync.WaitGroup
	for i, c := range t.clients {
		if i == 0 {
			producers.Go(func() { l.produce(c) })
		} else {
			consumers.Go(func() { l.consume(taking, c) })
		}
	}
	producers.Wait()
	l.drain()
	stopTaking()
	consumers.Wait()
	return fmt.Sprintf("%d items, none lost", len(l.done))
}

func (l *ledger) produce(c zkclient.Client) {
	const maxBacklog = 50 // so that a distant cluster, too, is soon drained
	queue := recipes.NewQueue(c, l.queuePath)
	for n := 0; n == 0 || l.working.Err() == nil; n++ {
		item := fmt.Sprint("item-", n)
		err := queue.Put(l.ctx, []byte(item))
		l.expect(err, recipes.ErrOutcomeUnknown)
		l.mu.Lock()
		l.put[item] = err == nil
		l.mu.Unlock()
		sleep(l.ctx, pace)
		for l.backlog() > maxBacklog && l.working.Err() == nil {
			sleep(l.ctx, pace)
		}
	}
}

func (l *ledger) backlog() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.put) - len(l.done)
}

func (l *ledger) consume(taking context.Context, c zkclient.Client) {
	queue := recipes.NewQueue(c, l.queuePath)
	for {
		item, err := queue.Take(taking)
		l.expect(err, context.Canceled)
		if err != nil {
			return
		}
		l.work(c)
		err = item.Ack(l.ctx)
		l.expect(err, recipes.ErrLost, recipes.ErrOutcomeUnknown)
		l.recordAck(string(item.Data), err)
	}
}

func (l *ledger) recordAck(item string, ackErr error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.progress++
	if ackErr == nil && l.done[item] {
		l.fail(fmt.Errorf("%s was acknowledged twice", item))
	}
	if ackErr == nil || errors.Is(ackErr, recipes.ErrOutcomeUnknown) {
		l.done[item] = l.done[item] || ackErr == nil
	}
}

func (l *ledger) unfinished() (items []string, progress int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.DeleteFunc(slices.Sorted(maps.Keys(l.put)), func(item string) bool {
		_, done := l.done[item]
		return done || !l.put[item]
	}), l.progress
}

// drain waits for the consumers for as long as they get any item.
func (l *ledger) drain() {
	const polls = 40
	idle, before := 0, 0
	for l.ctx.Err() == nil {
		items, progress := l.unfinished()
		if len(items) == 0 {
			return
		}
		idle++
		if progress > before {
			idle, before = 0, progress
		} else if idle > polls {
			l.fail(fmt.Errorf("items that were put but never delivered: %d, such as %s", len(items), items[0]))
		}
		sleep(l.ctx, l.expiryWait()/polls)
	}
}

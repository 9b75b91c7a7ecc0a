package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"

	"github.com/zksim/zksim/internal/testkit/realzk"
	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/zkmem/zktest"
)

// load is locks, a queue and a counter in constant use.
type load struct {
	t     *testing.T
	env   *zktest.Env
	stop  context.Context
	wg    sync.WaitGroup
	beats []chan struct{} // one for each worker, which beats after each round

	mu          sync.Mutex
	holds       map[string]*recipes.Hold // the latest of each lock
	put         []string
	taken       map[string]bool
	added, open int64 // additions that were made, and that may have been
}

// repeat runs round until the load is stopped.
func (l *load) repeat(round func() error) {
	beat := make(chan struct{})
	l.beats = append(l.beats, beat)
	l.wg.Go(func() {
		defer close(beat)
		for l.stop.Err() == nil {
			err := round()
			if err != nil && !errors.Is(err, recipes.ErrLost) && !errors.Is(err, recipes.ErrOutcomeUnknown) && !errors.Is(err, l.stop.Err()) {
				l.t.Error(err)
				return
			}
			select {
			case beat <- struct{}{}:
			default:
			}
		}
	})
}

// progress waits until every worker has made a whole round.
func (l *load) progress() {
	for _, beat := range l.beats {
		<-beat
		<-beat
	}
}

func (l *load) note(do func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	do()
}

func (l *load) contend(kind lockKind) {
	c := l.env.Client()
	lock := kind.make(c, l.env.Path(kind.name))
	l.repeat(func() error {
		hold, err := lock.Lock(l.t.Context())
		if err != nil {
			return err
		}
		l.note(func() {
			if last := l.holds[kind.name]; last != nil && (last.Context().Err() == nil || last.Fence() >= hold.Fence()) {
				l.t.Errorf("%s has two holders, with fences %d and %d", kind.name, last.Fence(), hold.Fence())
			}
			l.holds[kind.name] = hold
		})
		_, _ = c.Sync("/") // Hold it for a round trip.
		return hold.Unlock(l.t.Context())
	})
}

func (l *load) produce(name string) {
	q, n := recipes.NewQueue(l.env.Client(), l.env.Path("queue")), 0
	l.repeat(func() error {
		n++
		item := fmt.Sprint(name, n)
		err := q.Put(l.t.Context(), []byte(item))
		if err == nil {
			l.note(func() { l.put = append(l.put, item) })
		}
		return err
	})
}

func (l *load) consumeOne(q *recipes.Queue) error {
	item, err := q.Take(l.stop)
	if err != nil {
		return err
	}
	err = item.Ack(l.t.Context())
	l.note(func() {
		if err == nil && l.taken[string(item.Data)] {
			l.t.Errorf("item %s was acknowledged twice", item.Data)
		}
		l.taken[string(item.Data)] = err == nil
	})
	return err
}

func (l *load) count() {
	counter := recipes.NewCounter(l.env.Client(), l.env.Path("count"))
	l.repeat(func() error {
		_, err := counter.Add(l.t.Context(), 1)
		l.note(func() {
			l.open++
			if err == nil {
				l.added++
			}
		})
		return err
	})
}

func TestRecipesOnARealEnsembleThatLosesItsLeader(t *testing.T) {
	t.Parallel()
	cluster := realzk.Start(t, realzk.Members(3), realzk.Tick(realTick))
	env := zktest.New(t, zktest.Servers(cluster.Addrs()...))
	stop, cancel := context.WithCancel(t.Context())
	l := &load{t: t, env: env, stop: stop, holds: map[string]*recipes.Hold{}, taken: map[string]bool{}}
	defer l.wg.Wait()
	defer cancel()
	for _, name := range []string{"a", "b"} {
		for _, kind := range lockKinds {
			l.contend(kind)
		}
		l.produce(name)
		q := recipes.NewQueue(env.Client(), env.Path("queue"))
		l.repeat(func() error { return l.consumeOne(q) })
		l.count()
	}

	l.progress()
	cluster.Kill(cluster.Leader())
	l.progress()
	cancel()
	l.wg.Wait()

	admin := env.Client()
	l.stop = t.Context()
	for q := recipes.NewQueue(admin, env.Path("queue")); length(t, q) > 0; {
		wantErr(t, l.consumeOne(q), nil)
	}
	lost := slices.DeleteFunc(l.put, func(item string) bool { _, taken := l.taken[item]; return taken })
	wantEqual(t, "lost items", fmt.Sprint(lost), "[]")
	if count := got(recipes.NewCounter(admin, env.Path("count")).Get(t.Context())).must(t); count < l.added || count > l.open {
		t.Errorf("the count is %d after %d to %d additions", count, l.added, l.open)
	}
	wantEqual(t, "nodes left", fmt.Sprint(ephemerals(t, admin, env.Root())), "[]")
	awaitChildren(t, admin, env.Root(), 2) // The locks' parents are reaped.
	t.Logf("%d items and %d additions", len(l.taken), l.added)
}

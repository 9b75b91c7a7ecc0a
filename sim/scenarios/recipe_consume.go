package scenarios

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/zkmem/zkclient"
)

const (
	maxAttempts  = 3
	firstBackoff = time.Second
)

// consumeRun is one run of the consume scenario, with an item that always fails and one that never does.
type consumeRun struct {
	admin    zkclient.Client
	handling exclusive
	failure  error

	counted   int       // attempts at the bad item that no shutdown has cut short
	countedAt time.Time // when the last of those began
	done      bool      // the good item has been handled
}

func consume(roles []Role) sim.Scenario {
	return func(w *sim.World) {
		r := &consumeRun{admin: w.Admin()}
		q := recipes.NewQueue(w.Admin(), "/tasks")
		if err := errors.Join(q.Put(context.Background(), []byte("bad")), q.Put(context.Background(), []byte("good"))); err != nil {
			panic(err)
		}
		processes := play(w, roles, r.consume)
		w.Invariant(func() error { return r.failure })
		w.Finally(func() error {
			served := false
			for i, role := range roles {
				served = served || processes.alive(i) && !role.GivesUp
			}
			return r.checkEnd(served)
		})
		leavesNothing(w)
	}
}

func (r *consumeRun) consume(a actor) error {
	shift := a.patience()
	if !a.GivesUp {
		shift = a.within(longEnough)
	}
	var finishedAt time.Time // when it last finished the good item
	session := a.Client().SessionID()
	err := recipes.NewQueue(a.Client(), "/tasks").Consume(shift, func(ctx context.Context, item *recipes.Item) error {
		r.failure = errors.Join(r.failure, r.handling.begin(ctx, string(item.Data)))
		if string(item.Data) == "bad" {
			return r.fail(a)
		}
		a.Sleep(a.Works)
		r.done, finishedAt = true, time.Now()
		return nil
	}, recipes.WithMaxAttempts(maxAttempts), recipes.WithBackoff(firstBackoff, time.Minute))

	hadTime := time.Since(finishedAt) < a.Client().Status().Timeout && a.Client().SessionID() == session
	if hadTime && slices.Contains(r.items("/tasks"), "good") {
		return errors.New("work that was finished is still queued after Consume has returned")
	}
	return unless(err, context.Canceled)
}

func (r *consumeRun) fail(a actor) error {
	if waited := time.Since(r.countedAt); waited < firstBackoff-time.Millisecond {
		r.failure = fmt.Errorf("a failed item came back after %v", waited)
	}
	if r.counted == maxAttempts {
		r.failure = fmt.Errorf("an item has had more than %d attempts", maxAttempts)
	}
	if !a.GivesUp { // Else its shutdown may cut this attempt short.
		r.counted, r.countedAt = r.counted+1, time.Now()
	}
	a.Sleep(a.Works)
	return errors.New("it cannot be done")
}

func (r *consumeRun) items(queue string) (items []string) {
	names, _, _ := r.admin.Children(queue + "/items")
	for _, name := range names {
		data, _, _ := r.admin.Get(queue + "/items/" + name)
		items = append(items, string(data))
	}
	return items
}

// checkEnd finds each item in one place. If a consumer has served to the end, that is not the queue.
func (r *consumeRun) checkEnd(served bool) error {
	queued, dead := r.items("/tasks"), r.items("/tasks/dead-letters")
	records, _, _ := r.admin.Children("/tasks/attempts")
	all := slices.Sorted(slices.Values(slices.Concat(queued, dead)))
	switch {
	case !slices.Equal(all, []string{"bad", "good"}) && (!r.done || !slices.Equal(all, []string{"bad"})):
		return fmt.Errorf("an item was lost or doubled: %q are queued, and %q dead", queued, dead)
	case served && len(queued) > 0:
		return fmt.Errorf("%q are still queued", queued)
	case len(records) > len(queued):
		return fmt.Errorf("the attempts at %q have outlived their items", records)
	}
	return nil
}

package scenarios

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim"
)

// queueModel is what a queue promises, for items of one letter each.
type queueModel struct {
	puts   int
	fresh  string // never claimed, in order
	issued string // claimed at least once, and not acknowledged
}

func (m queueModel) issueFirst() queueModel {
	first := min(1, len(m.fresh))
	m.fresh, m.issued = m.fresh[first:], m.issued+m.fresh[:first]
	return m
}

// queueRun is one run of the queue scenario.
type queueRun struct {
	history[queueModel]
	threshold int
	taken     []*recipes.Item
	added     int // items that are surely in
}

// queue has every other process put two items, and the rest consume.
func queue(threshold int) func([]Role) sim.Scenario {
	return func(roles []Role) sim.Scenario {
		return func(w *sim.World) {
			r := &queueRun{threshold: threshold}
			processes := play(w, roles, func(a actor) error {
				q := recipes.NewThresholdQueue(a.Client(), "/tasks", threshold, r.noteStalls())
				if a.index%2 == 1 {
					return unless(r.consume(a, q), context.Canceled)
				}
				return errors.Join(r.put(a.patience(), q, a.Name()), r.put(a.Context(), q, strings.ToUpper(a.Name())))
			})
			w.Finally(func() error {
				began := r.begin()
				left, err := recipes.NewQueue(w.Admin(), "/tasks").Len(context.Background())
				r.end(began, fmt.Sprint(left, " left"), err, func(m queueModel) (queueModel, bool) {
					return m, len(m.fresh)+len(m.issued) == left
				})
				for i := 1; i < len(roles); i += 2 {
					if processes.alive(i) && left > 0 && r.added >= threshold {
						return fmt.Errorf("%s waited with %d items in the queue", processes[i].Name(), left)
					}
				}
				return err
			})
			w.Finally(r.check)
			leavesNothing(w)
		}
	}
}

// queueCrowd has all start at once on a queue that is full, and take two items each.
func queueCrowd(roles []Role) sim.Scenario {
	return func(w *sim.World) {
		r := new(queueRun)
		for i := range 2 * len(roles) {
			if err := r.put(context.Background(), recipes.NewQueue(w.Admin(), "/tasks"), string(rune('a'+i))); err != nil {
				panic(err)
			}
		}
		play(w, roles, func(a actor) error {
			q := recipes.NewQueue(a.Client(), "/tasks", r.noteStalls())
			for _, ctx := range []context.Context{a.patience(), a.Context()} {
				item, err := r.take(ctx, a, q)
				if err == nil {
					a.Sleep(a.Works)
					err = r.ack(a.Context(), item)
				}
				if err := unless(err, context.Canceled, recipes.ErrLost, recipes.ErrOutcomeUnknown); err != nil {
					return err
				}
			}
			return nil
		})
		w.Finally(r.check)
		leavesNothing(w)
	}
}

func (r *queueRun) mayDropClaim(began int64) {
	r.end(began, "drop a claim", recipes.ErrOutcomeUnknown, func(m queueModel) (queueModel, bool) { return m.issueFirst(), true })
}

// noteStalls lets the model know of items that were left for a Take that stalled, which keep no place in the order.
func (r *queueRun) noteStalls() recipes.Option {
	return recipes.WithLogger(slog.New(slog.NewTextHandler(io.Discard, &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, attr slog.Attr) slog.Attr {
			for i := int64(0); attr.Key == "items" && i < attr.Value.Int64(); i++ {
				r.mayDropClaim(0)
			}
			return attr
		},
	})))
}

func (r *queueRun) put(ctx context.Context, q *recipes.Queue, letter string) error {
	err := r.during(func() error { return q.Put(ctx, []byte(letter)) }, func(error) (string, effect[queueModel]) {
		return "put " + letter, func(m queueModel) (queueModel, bool) {
			m.puts, m.fresh = m.puts+1, m.fresh+letter
			return m, true
		}
	})
	if err == nil {
		r.added++
	}
	return unless(err, context.Canceled, recipes.ErrOutcomeUnknown)
}

// consume plays the role on the first item, and acknowledges the rest at once.
func (r *queueRun) consume(a actor, q *recipes.Queue) error {
	shift := a.within(longEnough)
	ctx := shift
	if a.GivesUp {
		ctx = a.patience()
	}
	for ; shift.Err() == nil; ctx, a.Role = shift, (Role{}) {
		item, err := r.take(ctx, a, q)
		if err == nil {
			a.Sleep(a.Works)
			if a.Variant {
				err = item.Release(a.Context())
			} else {
				err = r.ack(a.Context(), item)
			}
		}
		if err := unless(err, context.Canceled, recipes.ErrLost, recipes.ErrOutcomeUnknown); err != nil {
			return err
		}
	}
	return nil
}

func (r *queueRun) take(ctx context.Context, a actor, q *recipes.Queue) (*recipes.Item, error) {
	began, session := r.begin(), a.Client().SessionID()
	var item *recipes.Item
	// A Take that fails, crashes or loses its session may have claimed an item and let it go.
	defer func() {
		for _, spoilt := range []bool{item == nil, a.Client().SessionID() != session} {
			if spoilt {
				r.mayDropClaim(began)
			}
		}
	}()
	item, err := q.Take(ctx)
	if err != nil {
		return nil, err
	}
	letter := string(item.Data)
	r.end(began, "take "+letter, nil, func(m queueModel) (queueModel, bool) {
		if strings.HasPrefix(m.fresh, letter) {
			m = m.issueFirst()
		}
		return m, m.puts >= r.threshold && strings.Contains(m.issued, letter)
	})
	r.mu.Lock() // Two that wait for a third give up at the same instant.
	defer r.mu.Unlock()
	if slices.ContainsFunc(r.taken, func(other *recipes.Item) bool {
		return string(other.Data) == letter && other.Context().Err() == nil
	}) {
		return nil, fmt.Errorf("two consumers have item %s", letter)
	}
	r.taken = append(r.taken, item)
	return item, nil
}

func (r *queueRun) ack(ctx context.Context, item *recipes.Item) error {
	letter := string(item.Data)
	return r.during(func() error { return item.Ack(ctx) }, func(err error) (string, effect[queueModel]) {
		return "ack " + letter, func(m queueModel) (queueModel, bool) {
			before, after, found := strings.Cut(m.issued, letter)
			m.issued = before + after
			return m, found || err != nil
		}
	})
}

package scenarios

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"time"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim"
)

// exclusive checks that what is done under one name never overlaps.
type exclusive struct {
	mu     sync.Mutex
	latest map[string]context.Context
}

// begin fails if the context of the one before is still live.
func (e *exclusive) begin(ctx context.Context, name string) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if before := e.latest[name]; before != nil && before.Err() == nil {
		return fmt.Errorf("two have %s at once", name)
	}
	if e.latest == nil {
		e.latest = map[string]context.Context{}
	}
	if ctx.Err() == nil {
		e.latest[name] = ctx
	}
	return nil
}

// jobs has each process run one job, under a Mutex or as the writer of an RWMutex.
// One that may give up works until it is told to stop.
func jobs(roles []Role) sim.Scenario {
	return func(w *sim.World) {
		var running exclusive
		play(w, roles, func(a actor) error {
			do := recipes.NewMutex(a.Client(), "/job").Do
			if a.Variant {
				do = recipes.NewRWMutex(a.Client(), "/job").Do
			}
			var failure error
			err := do(a.patience(), func(ctx context.Context, _ *recipes.Hold) error {
				failure = running.begin(ctx, "the lock")
				a.Sleep(a.Works)
				if a.GivesUp {
					<-ctx.Done()
				}
				return nil
			})
			return errors.Join(failure, unless(err, context.Canceled, recipes.ErrLost))
		})
		leavesNothing(w)
	}
}

// lead has each candidate lead for a whole term, unless it gives up.
func lead(roles []Role) sim.Scenario {
	return func(w *sim.World) {
		var leading exclusive
		play(w, roles, func(a actor) error {
			ctx, served := a.patience(), false
			var failure error
			err := recipes.NewElection(a.Client(), "/leader").Lead(ctx, []byte("new"), func(ctx context.Context, hold *recipes.Hold) error {
				failure = errors.Join(failure, leading.begin(ctx, "the lead"))
				if err := hold.SetData(ctx, []byte("ready")); err != nil {
					return err
				}
				a.Sleep(a.Works)
				served = ctx.Err() == nil
				return nil
			})
			if failure != nil || served || ctx.Err() != nil {
				return errors.Join(failure, unless(err, context.Canceled))
			}
			return errors.Join(errors.New("no whole term was served before Lead returned"), err)
		})
		followLastLeader(w)
	}
}

// followLastLeader adds a late candidate that changes its data and stays, and an observer that must see it.
func followLastLeader(w *sim.World) {
	w.Driver("last", func(p *sim.Process) error {
		p.Sleep(longEnough)
		hold, err := recipes.NewElection(p.Client(), "/leader").Campaign(p.Context(), []byte("new"))
		if err != nil {
			return err
		}
		p.Sleep(time.Second)
		return unless(hold.SetData(p.Context(), []byte("last")), recipes.ErrLost)
	})
	var seen *recipes.Contender
	watcher(w, func(p *sim.Process) iter.Seq2[*recipes.Contender, error] {
		return recipes.NewElection(p.Client(), "/leader").Observe(p.Context())
	}, func(leader *recipes.Contender) error {
		seen = leader
		return nil
	}, func() error {
		leader, err := recipes.NewElection(w.Admin(), "/leader").Leader(context.Background())
		return errors.Join(err, sameView(fmt.Sprint(seen), fmt.Sprint(leader)))
	})
}

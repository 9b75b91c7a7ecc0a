package scenarios

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim"
)

// acquirer returns the call with which an actor takes a lock, and whether that is to read.
type acquirer func(actor) (acquire func(context.Context) (*recipes.Hold, error), shared bool)

func mutexes(a actor) (func(context.Context) (*recipes.Hold, error), bool) {
	m := recipes.NewMutex(a.Client(), "/job")
	if a.Variant {
		return m.TryLock, false
	}
	return m.Lock, false
}

func simpleLocks(a actor) (func(context.Context) (*recipes.Hold, error), bool) {
	s := recipes.NewSimpleLock(a.Client(), "/job")
	if a.Variant {
		return s.TryLock, false
	}
	return s.Lock, false
}

func rwMutexes(a actor) (func(context.Context) (*recipes.Hold, error), bool) {
	m := recipes.NewRWMutex(a.Client(), "/job")
	if a.Variant {
		return m.RLock, true
	}
	return m.Lock, false
}

// holding takes a lock, unless the actor gives up, and calls work while it has it.
func (a actor) holding(acquire func(context.Context) (*recipes.Hold, error), work func(*recipes.Hold) error) error {
	hold, err := acquire(a.patience())
	if err != nil {
		return unless(err, context.Canceled, recipes.ErrLocked)
	}
	if err := work(hold); err != nil {
		return err
	}
	return unless(hold.Unlock(a.Context()), recipes.ErrLost)
}

func live(hold *recipes.Hold) bool { return hold.Context().Err() == nil }

// takeTurns checks that only readers share, and that nobody is overtaken.
func takeTurns(lock acquirer) func([]Role) sim.Scenario {
	return func(roles []Role) sim.Scenario {
		return func(w *sim.World) {
			var all, writers []*recipes.Hold
			play(w, roles, func(a actor) error {
				acquire, shared := lock(a)
				return a.holding(acquire, func(hold *recipes.Hold) error {
					rivals := all
					if shared {
						rivals = writers
					}
					for _, rival := range rivals {
						if live(rival) {
							return errors.New("two holders")
						} else if rival.Fence() >= hold.Fence() {
							return fmt.Errorf("fence %d holds after fence %d", hold.Fence(), rival.Fence())
						}
					}
					all = append(all, hold)
					if !shared {
						writers = append(writers, hold)
					}
					a.Sleep(a.Works)
					return nil
				})
			})
			leavesNothing(w)
		}
	}
}

// semaphore has one holder that outstays the rest, who must all pass by the other permit.
func semaphore(roles []Role) sim.Scenario {
	const permits = 2
	return func(w *sim.World) {
		var holds []*recipes.Hold
		play(w, roles, func(a actor) error {
			s := recipes.NewSemaphore(a.Client(), "/pool", permits)
			acquire := s.Acquire
			if a.Variant {
				acquire = s.TryAcquire
			}
			return a.holding(acquire, func(hold *recipes.Hold) error {
				holds = append(holds, hold)
				// It goes through a copy, since others add theirs if this process stalls meanwhile.
				holders := slices.DeleteFunc(slices.Clone(holds), func(h *recipes.Hold) bool { return !live(h) })
				if len(holders) > permits {
					return fmt.Errorf("%d hold %d permits", len(holders), permits)
				}
				if a.index > 0 {
					a.Sleep(a.Works)
					return nil
				}
				a.Sleep(longEnough)
				if others, err := s.Contenders(a.Context()); err != nil || len(others) > 1 {
					return errors.Join(err, fmt.Errorf("%d wait though a permit is free", len(others)-1))
				}
				return nil
			})
		})
		leavesNothing(w)
	}
}

func election(roles []Role) sim.Scenario {
	candidates := takeTurns(func(a actor) (func(context.Context) (*recipes.Hold, error), bool) {
		return func(ctx context.Context) (*recipes.Hold, error) {
			return recipes.NewElection(a.Client(), "/leader").Campaign(ctx, []byte(a.Name()))
		}, false
	})(roles)
	return func(w *sim.World) {
		candidates(w)
		var (
			leader *recipes.Contender
			fence  int64
		)
		watcher(w, func(p *sim.Process) iter.Seq2[*recipes.Contender, error] {
			return recipes.NewElection(p.Client(), "/leader").Observe(p.Context())
		}, func(next *recipes.Contender) error {
			leader = next
			if next == nil {
				return nil
			} else if next.Fence <= fence {
				return fmt.Errorf("the observer went back to %s", next.Data)
			}
			fence = next.Fence
			return nil
		}, func() error {
			if leader != nil {
				return fmt.Errorf("the observer still takes %s for the leader", leader.Data)
			}
			return nil
		})
	}
}

// breakLock deletes the holder's node, as an operator would. It may miss.
func breakLock(a actor) {
	if line, _ := recipes.NewMutex(a.Client(), "/job").Contenders(a.Context()); len(line) > 0 {
		_ = a.Client().Delete(line[0].Node, -1)
	} else {
		_ = a.Client().Delete("/job/holder", -1)
	}
}

// fencedWrites has each holder write its fence to the root twice. It never falls.
func fencedWrites(lock acquirer) func([]Role) sim.Scenario {
	return func(roles []Role) sim.Scenario {
		return func(w *sim.World) {
			play(w, roles, func(a actor) error {
				if a.Variant {
					breakLock(a)
				}
				acquire, _ := lock(a)
				return a.holding(acquire, func(hold *recipes.Hold) error {
					write := func() error {
						fence := strconv.AppendInt(nil, hold.Fence(), 10)
						_, err := hold.Multi(a.Context(), &zk.SetDataRequest{Path: "/", Data: fence, Version: -1})
						return unless(err, recipes.ErrLost, recipes.ErrOutcomeUnknown)
					}
					err := write()
					a.Sleep(a.Works)
					return errors.Join(err, write())
				})
			})
			var highest int64
			w.Invariant(func() error {
				data, _, err := w.Admin().Get("/")
				fence, _ := strconv.ParseInt(string(data), 10, 64)
				if fence < highest {
					return fmt.Errorf("fence %d wrote after fence %d", fence, highest)
				}
				highest = fence
				return err
			})
			leavesNothing(w)
		}
	}
}

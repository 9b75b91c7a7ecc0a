package recipes_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/zkmem"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// regular returns a client that has taken /lock twice running, and so predicts its next node's name.
func regular(t *testing.T, srv *zkmem.Server, kind lockKind) zkclient.Client {
	c := remote(t, srv)
	unlock(t, kind.hold(t, c))
	unlock(t, kind.hold(t, c))
	return c
}

func TestARegularLocksInOneRoundTripWithTheSameHold(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c, admin := regular(t, srv, mutex), srv.Connect()
		var hold *recipes.Hold
		wantEqual(t, "cost", measure(srv, func() { hold = mutex.hold(t, c) }), cost{roundTrip, 3, 1}) // A new Mutex reads the ACL too.
		own := got(recipes.NewMutex(admin, "/lock").Contenders(t.Context())).must(t)[0]
		wantEqual(t, "fence", hold.Fence(), own.Fence)
		wantErr(t, admin.Delete(own.Node, -1), nil)
		<-hold.Context().Done()
		wantErr(t, context.Cause(hold.Context()), recipes.ErrNodeDeleted)
	})
}

func TestARegularWaitsForANewcomer(t *testing.T) {
	eachFairLock(t, func(t *testing.T, srv *zkmem.Server, kind lockKind) {
		c := regular(t, srv, kind)
		newcomer := kind.hold(t, srv.Connect())
		waiter := kind.wait(t, c)
		time.Sleep(time.Second)
		wantBlocked(t, waiter)
		unlock(t, newcomer)
		wantInOrder(t, waiter)
		wantNoEphemerals(t, srv)
	})
}

func TestAWrongPredictionCostsTwoReadsOnce(t *testing.T) {
	inMemory(t, func(t *testing.T, srv *zkmem.Server) {
		c := regular(t, srv, mutex)
		for _, reads := range []int{5, 3, 3} {
			unlock(t, mutex.hold(t, srv.Connect()))
			wantEqual(t, "cost", measure(srv, func() { unlock(t, mutex.hold(t, c)) }), cost{3 * roundTrip, reads, 2})
		}
	})
}

// The simulator also lets the reads overtake the create.
func TestRegularsInASimulation(t *testing.T) {
	runs := 40
	if inCI {
		runs = 1000
	}
	sim.Check(t, func(w *sim.World) {
		var last *recipes.Hold
		for i, name := range []string{"a", "b"} {
			w.Go(name, func(p *sim.Process) error {
				p.Sleep(time.Duration(i) * 2 * time.Second)
				for range 4 {
					hold, err := recipes.NewMutex(p.Client(), "/job").Lock(p.Context())
					if err != nil {
						return err
					}
					if hold.Context().Err() == nil {
						if last != nil && (last.Context().Err() == nil || last.Fence() >= hold.Fence()) {
							return fmt.Errorf("a hold with the fence %d is not after the one with %d", hold.Fence(), last.Fence())
						}
						last = hold
					}
					p.Sleep(time.Second)
					if err := hold.Unlock(p.Context()); err != nil && !errors.Is(err, recipes.ErrLost) {
						return err
					}
				}
				return nil
			})
		}
	}, sim.StockClient(), sim.Runs(runs), sim.Seed(1))
}

package published

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/fuzz/published/greeter"
	"github.com/zksim/zksim/fuzz/published/tickets"
	"github.com/zksim/zksim/sim"
)

// greeted states that once the faults are over, a user can find the service and is answered.
func greeted(serve func([]string) error) sim.Scenario {
	return func(w *sim.World) {
		w.Service("greeter", func(p *sim.Process) error { return serve(p.Servers()) })
		latest := errors.New("nobody has asked yet")
		w.Service("user", func(p *sim.Process) error {
			conn, _, err := zk.Connect(p.Servers(), 10*time.Second)
			for err == nil {
				time.Sleep(8 * time.Second)
				_, latest = greeter.Greeting(conn)
			}
			return err
		})
		w.Eventually(func() error { return latest })
	}
}

// numbered states that no number is handed out twice, and that the buyer is served in the end.
func numbered(serve func([]string) error) sim.Scenario {
	return func(w *sim.World) {
		w.Service("tickets", func(p *sim.Process) error { return serve(p.Servers()) })
		w.Driver("buyer", func(p *sim.Process) error {
			client, err := tickets.NewClient("tickets")
			if err != nil {
				return err
			}
			for had := make(map[int64]bool); len(had) < 3; time.Sleep(5 * time.Second) {
				ctx, cancel := context.WithTimeout(p.Context(), 5*time.Second)
				number, err := client.Take(ctx)
				cancel()
				if err != nil {
					continue
				}
				if had[number] {
					return fmt.Errorf("ticket %d was handed out twice", number)
				}
				had[number] = true
			}
			return nil
		})
	}
}

func TestMendedServicesPass(t *testing.T) {
	t.Run("http", func(t *testing.T) { sim.Check(t, greeted(greeter.ServeMended)) })
	t.Run("grpc", func(t *testing.T) { sim.Check(t, numbered(tickets.ServeMended)) })
}

func TestTheFlawsNeedARestart(t *testing.T) {
	noCrash := []sim.Option{sim.Faults(2, sim.Disconnect, sim.Delay, sim.Partition), sim.Runs(300)}
	t.Run("http", func(t *testing.T) { sim.Check(t, greeted(greeter.Serve), noCrash...) })
	t.Run("grpc", func(t *testing.T) { sim.Check(t, numbered(tickets.Serve), noCrash...) })
}

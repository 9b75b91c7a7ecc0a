package sim_test

// The code of README.md. CI also runs this file alone, in a module of its own.

import (
	"errors"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/zkmem"
)

func TestANodeGoesWithItsSession(t *testing.T) {
	srv := zkmem.Start(t)
	conn, _, err := zk.Connect([]string{srv.Addr()}, 10*time.Second)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()

	if _, err := conn.Create("/leader", nil, zk.FlagEphemeral, zk.WorldACL(zk.PermAll)); err != nil {
		t.Fatal(err)
	}
	srv.Expire(conn.SessionID())
	if tree := srv.Tree(); tree != "" {
		t.Fatalf("left behind:\n%s", tree)
	}
}

func TestOneHolder(t *testing.T) {
	sim.Check(t, func(w *sim.World) {
		var holds []*recipes.Hold
		for _, name := range []string{"a", "b", "c"} {
			w.Go(name, func(p *sim.Process) error {
				hold, err := recipes.NewMutex(p.Client(), "/job").Lock(p.Context())
				if err != nil {
					return err
				}
				for _, other := range holds {
					if other.Context().Err() == nil {
						return errors.New("two holders")
					}
				}
				holds = append(holds, hold)
				p.Sleep(time.Minute)
				_ = hold.Unlock(p.Context()) // Its error says whether the hold was lost meanwhile.
				return nil
			})
		}
	})
}

package published

import (
	"context"
	"time"

	"github.com/kvtools/zookeeper"

	"github.com/zksim/zksim/sim"
)

// kvtoolsPut states that a Put that returns nil has stored its value.
func kvtoolsPut(w *sim.World) {
	for _, name := range []string{"a", "b"} {
		w.Go(name, func(p *sim.Process) error {
			kv, err := zookeeper.New(p.Context(), p.Servers(), nil)
			if err != nil {
				return err
			}
			if kv.Put(p.Context(), name, []byte("value"), nil) != nil {
				return nil // It has promised nothing.
			}
			if stored, _, _ := w.Admin().Get("/" + name); string(stored) != "value" {
				return violation("its Put returned nil, and stored nothing")
			}
			return nil
		})
	}
}

// kvtoolsLock states that a holder is told of its loss before another has the lock.
func kvtoolsLock(w *sim.World) {
	holders := make(map[string]bool)
	w.Invariant(func() error { return atMostOne(holders, "hold the lock") })
	for _, name := range []string{"a", "b"} {
		w.Go(name, func(p *sim.Process) error {
			ctx, cancel := context.WithCancel(p.Context())
			defer cancel()
			kv, err := zookeeper.New(ctx, p.Servers(), nil)
			if err != nil {
				return err
			}
			defer kv.Close()
			lock, err := kv.NewLock(ctx, "lock", nil)
			if err != nil {
				return err
			}
			lost, err := lock.Lock(ctx)
			if err != nil {
				return nil // Closing the session frees whatever it has left.
			}
			holders[name] = true
			defer delete(holders, name)
			select {
			case <-lost:
			case <-time.After(15 * time.Second): // The job is done.
			}
			return nil
		})
	}
}

func atMostOne(claims map[string]bool, what string) error {
	if claims["a"] && claims["b"] {
		return violation("a and b both believe that they %s", what)
	}
	return nil
}

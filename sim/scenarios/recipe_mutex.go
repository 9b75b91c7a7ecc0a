package scenarios

import (
	"errors"
	"time"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim"
)

func mutex(names ...string) sim.Scenario {
	return func(w *sim.World) {
		var holds []*recipes.Hold
		for _, name := range names {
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
	}
}

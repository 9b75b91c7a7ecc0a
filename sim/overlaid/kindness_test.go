package overlaid

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/zksim/zksim/recipes"
	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/zkmem/zkclient"
)

// holderAct is something that the holder of a lock does. It has looked at its hold before each.
type holderAct struct {
	name string
	do   func(c zkclient.Client, hold *recipes.Hold, node string) error
}

func create(c zkclient.Conn, node string, flags int32) error {
	_, err := c.Create(node, nil, flags, open)
	return err
}

func sleepThenCreate(d time.Duration) holderAct {
	return holderAct{fmt.Sprint("create after ", d), func(c zkclient.Client, _ *recipes.Hold, node string) error {
		time.Sleep(d)
		return create(c, node, 0)
	}}
}

var holderActs = []holderAct{
	{"create", func(c zkclient.Client, _ *recipes.Hold, node string) error { return create(c, node, 0) }},
	{"ephemeral", func(c zkclient.Client, _ *recipes.Hold, node string) error { return create(c, node, zk.FlagEphemeral) }},
	{"create under the hold", func(c zkclient.Client, hold *recipes.Hold, node string) error {
		return create(c.WithContext(hold.Context()), node, 0)
	}},
	{"read and create", func(c zkclient.Client, _ *recipes.Hold, node string) error {
		_, _, _ = c.Exists("/")
		return create(c, node, 0)
	}},
	sleepThenCreate(10 * time.Millisecond), sleepThenCreate(2 * time.Second),
}

// harms has a holder act while another waits for its lock. It notes all that goes wrong for the holder.
func harms(acts []holderAct, looksAtChild bool, seen map[string]bool) sim.Scenario {
	return func(w *sim.World) {
		var fence, successor int64 // the latter is the next holder's
		var before []string        // the nodes that it finds
		results := make(map[int]error)
		w.Go("holder", func(p *sim.Process) error {
			hold, err := recipes.NewMutex(p.Client(), "/lock").Lock(p.Context())
			if err != nil {
				return err
			}
			fence = hold.Fence()
			defer func() { _ = hold.Unlock(p.Context()) }()
			child, cancel := context.WithCancel(hold.Context())
			defer cancel()
			ctx := map[bool]context.Context{false: hold.Context(), true: child}[looksAtChild]
			for i := 0; i < len(acts) && ctx.Err() == nil; i++ {
				if successor > fence {
					seen["a hold seems live beside the next"] = true
				}
				results[i] = acts[i].do(p.Client(), hold, "/"+strconv.Itoa(i))
				time.Sleep(time.Second)
			}
			return nil
		})
		w.Driver("next", func(p *sim.Process) error {
			p.Sleep(time.Second / 2)
			hold, err := recipes.NewMutex(p.Client(), "/lock").Lock(p.Context())
			if err != nil {
				return err
			}
			successor = hold.Fence()
			before, _, _ = w.Admin().Children("/")
			p.Sleep(time.Minute)
			return hold.Unlock(p.Context())
		})
		w.Finally(func() error {
			for i, err := range results {
				landed, _, _ := w.Admin().Exists("/" + strconv.Itoa(i))
				isStale := landed && !slices.Contains(before, strconv.Itoa(i)) && successor > fence
				seen[fmt.Sprintf("%s: failed %v, landed %v, after the next holder %v", acts[i].name, err != nil, landed, isStale)] = true
			}
			return nil
		})
	}
}

func TestTheFakeIsNoKinderThanTheClientThatShips(t *testing.T) {
	for seed := range uint64(inCIOr(18, 3)) {
		random := rand.New(rand.NewPCG(seed, 0))
		var acts []holderAct
		for range 1 + random.IntN(3) {
			acts = append(acts, holderActs[random.IntN(len(holderActs))])
		}
		kind := []sim.Fault{sim.Pause, sim.Partition, sim.Pause, sim.Delay, sim.Pause, sim.Expire}[seed%6]
		looksAtChild, stock, fake := random.IntN(2) == 0, make(map[string]bool), make(map[string]bool)
		options := []sim.Option{sim.Seed(seed), sim.Ensemble(1), sim.Faults(1, kind)}
		sim.Check(t, harms(acts, looksAtChild, stock), append(options, sim.StockClient(), sim.Runs(300))...)
		sim.Check(t, harms(acts, looksAtChild, fake), append(options, sim.Runs(1500))...)
		if len(stock) < 2 {
			t.Errorf("seed %d: the fault has done no harm: %v", seed, stock)
		}
		maps.DeleteFunc(stock, func(harm string, _ bool) bool { return fake[harm] })
		if len(stock) > 0 {
			t.Errorf("seed %d, under %v: only the client that ships has %q", seed, kind, slices.Sorted(maps.Keys(stock)))
		}
	}
}

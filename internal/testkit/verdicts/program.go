package verdicts

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/zksim/zksim/sim"
)

const (
	serviceTime = 20 * time.Second
	stuckAfter  = 2 * time.Minute
)

// program is a scenario, and how it is to be searched.
type program struct {
	t         *testing.T
	random    *rand.Rand
	traits    traits
	options   []sim.Option
	processes []process // the first has the flaw
	setUps    []action
	flaw      flaw
	notes     []string // what was drawn
}

// traits are what a part of a program may depend on.
type traits uint

const (
	overlaid traits = 1 << iota
	plain           // no overlay
	leaksFail
	leaksPass
	whole    // the search is no shard, is not drawn, and is not cancelled
	searched // it is not drawn
	serial   // one run at a time
	service  // of the process
	awaited  // likewise: it is no service
)

func (all traits) has(needed traits) bool { return all&needed == needed }

type process struct {
	add     func(*sim.World, string, func(*sim.Process) error)
	traits  traits
	actions []action
}

// run is what the parts of one run share.
type run struct {
	t *testing.T
	w *sim.World

	isSilent bool
	lock     sync.Mutex // held across waits
	isBroken atomic.Bool
	exits    sync.Map
	added    atomic.Int32
}

func (r *run) call(p *sim.Process) {
	if !r.isSilent {
		_, _, _ = p.Client().Exists("/")
	}
}

func newProgram(t *testing.T, random *rand.Rand, hasOverlay bool) *program {
	p := &program{t: t, random: random, traits: plain | leaksFail}
	if hasOverlay {
		p.traits = overlaid | leaksPass
	}
	p.drawOptions()
	for range 1 + random.IntN(3) {
		p.drawProcess()
	}
	p.setUps = p.drawActions(soundSetUps, p.traits, 4)
	p.flaw = flaw{name: "none"}
	if random.IntN(3) > 0 {
		p.flaw = draw(random, flaws, func(f flaw) bool { return p.processes[0].traits.has(f.needs) })
	}
	p.notes = append(p.notes, "flaw: "+p.flaw.name)
	return p
}

func draw[T any](random *rand.Rand, all []T, fits func(T) bool) T {
	for {
		if one := all[random.IntN(len(all))]; fits(one) {
			return one
		}
	}
}

func (p *program) drawActions(all []action, available traits, most int) (drawn []action) {
	for range p.random.IntN(most + 1) {
		a := draw(p.random, all, func(a action) bool { return available.has(a.needs) })
		drawn, p.notes = append(drawn, a), append(p.notes, a.name)
	}
	return drawn
}

// maybe adds an option to one program in so many.
func (p *program) maybe(oneIn int, name string, option sim.Option) bool {
	if p.random.IntN(oneIn) > 0 {
		return false
	}
	p.options, p.notes = append(p.options, option), append(p.notes, name)
	return true
}

func (p *program) drawOptions() {
	p.options = []sim.Option{
		sim.Seed(p.random.Uint64()), sim.Runs(4 + p.random.IntN(8)), sim.ServiceTime(serviceTime), sim.StuckAfter(stuckAfter),
		sim.EventuallyWithin(time.Minute), sim.StepLimit(4000), sim.AcceptLocks(acceptedFunction),
	}
	p.maybe(3, "no faults", sim.Faults(0))
	p.maybe(6, "many faults", sim.Faults(4, sim.Crash, sim.Partition, sim.Pause, sim.Expire, sim.Disconnect))
	p.maybe(4, "one server", sim.Ensemble(1))
	p.maybe(6, "stock client", sim.StockClient())
	if p.maybe(4, "no leaks", sim.NoLeaks()) {
		p.traits = p.traits&^leaksPass | leaksFail
	}
	cancelled, cancel := context.WithCancel(context.Background())
	cancel()
	overdue, release := context.WithDeadline(context.Background(), time.Time{})
	defer release()
	switch {
	case p.maybe(12, "drawn", sim.Draw(func(int) int { return 0 })):
		p.traits |= serial
	case p.maybe(12, "shard", sim.Shard(2, 3)), p.maybe(12, "cancelled", sim.Until(cancelled)):
		p.traits |= serial | searched
	case p.maybe(12, "parallel", sim.Parallel(2)):
		p.traits |= searched | whole
	default:
		_ = p.maybe(8, "exhaustive", sim.Exhaustive()) || p.maybe(8, "overdue", sim.Until(overdue))
		p.traits |= serial | searched | whole
	}
}

func (p *program) drawProcess() {
	kind := p.random.IntN(3)
	next := []process{{add: (*sim.World).Go, traits: awaited}, {add: (*sim.World).Driver, traits: awaited}, {add: (*sim.World).Service, traits: service}}[kind]
	next.traits |= p.traits
	p.notes = append(p.notes, []string{"PROCESS", "DRIVER", "SERVICE"}[kind])
	next.actions = p.drawActions(soundActions, next.traits, 3)
	if len(p.processes) > 0 { // The first must get to its flaw.
		next.actions = append(next.actions, p.drawActions(soundEndings, next.traits, 1)...)
	}
	p.processes = append(p.processes, next)
}

func (p *program) scenario(w *sim.World) {
	r := &run{t: p.t, w: w}
	for _, setUp := range p.setUps {
		setUp.do(r, nil)
	}
	if p.flaw.setUp != nil {
		p.flaw.setUp(r)
	}
	for i, planned := range p.processes {
		planned.add(w, fmt.Sprint("p", i), func(self *sim.Process) error {
			r.call(self)
			for _, a := range planned.actions {
				a.do(r, self)
			}
			if i > 0 || p.flaw.act == nil {
				return nil
			}
			return p.flaw.act(r, self)
		})
	}
}

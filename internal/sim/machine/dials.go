package machine

import (
	"context"
	"sync"
	"time"

	"github.com/zksim/zksim/internal/sim/peer"
)

// WireTime is the least that a dial or a message takes.
const WireTime = 100 * time.Microsecond

// dialPace makes a dial take time. Those that follow each other with no pause take ever longer,
// as at a server that is flooded, so that a client with no back-off gets through an outage in few steps.
type dialPace struct {
	mu      sync.Mutex
	inARow  int
	endedAt time.Time
}

func (d *dialPace) next() time.Duration {
	const pause, free, doublesEvery, mostDoublings = 10 * time.Millisecond, 32, 4, 10
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Since(d.endedAt) >= pause {
		d.inARow = 0
	}
	d.inARow++
	takes := WireTime << min(max(d.inARow-free, 0)/doublesEvery, mostDoublings)
	d.endedAt = time.Now().Add(takes)
	return takes
}

// succeeded follows a dial that has come to something.
func (d *dialPace) succeeded() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.inARow = 0
}

// awaitDial lets time pass, and the process's other goroutines run. The client that a machine boots with is there before the run's time begins.
func (p *Process) awaitDial(pace *dialPace) {
	env := p.m.env
	if env.Instant || p.m.isBooting.Load() || env.inScenario.Load() {
		return
	}
	takes := pace.next()
	if takes == WireTime {
		env.hasNewDial.Store(true)
	}
	time.Sleep(takes)
}

// awaitServer is awaitDial for ZooKeeper, which does not answer a machine that is cut off.
func (p *Process) awaitServer(ctx context.Context, timeout time.Duration) error {
	p.awaitDial(&p.m.serverDials)
	if p.m.isReachable() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err := peer.AwaitAnswer(ctx, p.m.isReachable)
	if err != nil { // A stock client may now fail the calls in its queue. The run must see them first, for its report.
		p.m.env.Clock.Wake()
		time.Sleep(2 * WireTime)
	}
	return err
}

// TakeNewDial reports whether a dial that takes WireTime has begun since it was last called.
func (f *Fleet) TakeNewDial() bool { return f.hasNewDial.Load() && f.hasNewDial.Swap(false) }

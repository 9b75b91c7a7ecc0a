package sched

import (
	"fmt"
	"time"
)

// maxExits is how often in a row a service may exit with no fault to blame.
const maxExits = 10

// crash ends p where it stands. Without the overlay, a goroutine that waits
// elsewhere than in the simulator can only be unwound.
func crash(p *Process) {
	if p.crashed {
		return
	}
	p.system.kill()
	cutOff(p)
	p.system.awaitDeath()
}

// cutOff ends p's context, its clients and its waits for a step.
func cutOff(p *Process) {
	r := p.r
	r.mu.Lock()
	waiters := p.waiters
	p.waiters, p.crashed, p.paused = nil, true, false
	r.options.outdate(p)
	for _, w := range waiters {
		if w.start != nil {
			p.goroutines--
		}
	}
	r.mu.Unlock()

	if p.fake != nil && !r.reached(unwinding) {
		p.adopted.Do(func() { p.clients.Discard(p.fake) }) // Nobody need wait for the end of a session that was never used.
	}
	p.clients.Crash(p.exitCode != nil)
	if r.peers != nil {
		r.peers.CloseListeners(p.machine.Host())
	}
	for _, w := range waiters {
		if w.resume != nil {
			close(w.resume)
		}
	}
}

// bringDown is crash in the middle of a run. For a service, the search then picks how long it stays down.
func bringDown(p *Process) {
	r := p.r
	r.losses.settle(p)
	crash(p)
	r.anyDied, r.diedAt = true, r.clock.now
	r.faults.dropAllOf(p.who)
	if p.role != service {
		return
	}
	timeout, least := p.machine.State().Timeout, time.Duration(0)
	if p.exitCode != nil {
		least = time.Second << p.exits / 8 // As a supervisor backs off. It also lets a fault heal.
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, backoff := range []time.Duration{0, time.Second, timeout / 2, timeout * 3 / 2} {
		p.waiters = append(p.waiters, &waiter{backoff: new(max(backoff, least))})
	}
	r.options.outdate(p)
}

// reapExits follows each step. It ends the processes that have called os.Exit.
func reapExits(r *run) {
	for r.exited.Swap(false) {
		for _, p := range r.processes {
			switch {
			case p.exitCode == nil || p.system.killed:
			case p.crashed: // It was only asked to end, as the run is over.
				p.system.kill()
				p.system.awaitDeath()
			default:
				judgeExit(p)
				bringDown(p)
			}
		}
	}
}

func judgeExit(p *Process) {
	r := p.r
	if r.observed() {
		r.outcome.Observer.Note(p.name, fmt.Sprintf("exits with status %d", *p.exitCode))
	}
	p.exits++
	if r.isTroubled() {
		p.exits = 1
	}
	switch {
	case p.role == service && p.exits >= maxExits:
		r.fail(&Blame{ProcessRole, p.name, fmt.Errorf("it has exited %d times in a row with no fault to blame%s", maxExits, p.system.lastWords())})
	case p.role != service && *p.exitCode != 0:
		r.fail(&Blame{ProcessRole, p.name, fmt.Errorf("exit status %d%s", *p.exitCode, p.system.lastWords())})
	}
}

// restart puts a new life in p's place, to start after a time.
func restart(p *Process, after time.Duration) {
	r, next := p.r, newProcess(p.r, p.program)
	next.clients, next.goroutines = p.machine.NewClients(), 1
	next.waiters = []*waiter{{at: r.clock.now + after, name: "again", start: func() error {
		if r.Setting.Stock {
			if err := connectStock(next); err != nil {
				return err
			}
		}
		return next.body(next)
	}}}
	next.bornAt, next.pastSessions = r.clock.now+after, len(p.machine.State().Sessions)
	if p.exitCode != nil { // It may be in a loop, which shows only if it gets the time to exit again.
		r.ending.provenAt = max(r.ending.provenAt, next.bornAt+2*(r.clock.now-p.bornAt)+time.Second)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	next.wakesLeft--
	next.retired = next.wakesLeft == 0
	r.processes[p.who] = next
	r.options.outdate(next)
	r.pastLives = append(r.pastLives, p)
}

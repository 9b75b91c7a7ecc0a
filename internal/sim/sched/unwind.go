package sched

import (
	"slices"
	"time"

	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/machine"
)

// lastCall is the virtual time that goroutines get to notice that the run is over.
const lastCall = time.Hour

// end follows the last step. Without the overlay a goroutine that outlasts it
// deadlocks the bubble, which the judge is then told.
func (r *run) end() {
	r.judge.Stop(r.scene)
	r.stopped.Store(new(r.judge))
	r.completeOutcome()
	fleet := r.world.fleet
	r.world.disarm(func(Step) bool { return true })
	r.world.faults = nil
	r.endLateStart()
	fleet.End()
	r.reporter.finished(r.judge.Verdict().Err)

	looksForLeaks := r.overlay == nil || r.Setting.NoLeaks && r.judge.Verdict().Passed()
	if looksForLeaks {
		r.askToEnd()
		fleet.Abandon()
		r.world.zk.Server().Close()
		time.Sleep(lastCall)
	}
	if r.overlay == nil {
		return
	}
	if looksForLeaks {
		r.findLeaks()
	}
	r.cleanUp()
	r.world.zk.Server().Close()
	fleet.KillScenario()
}

func (r *run) completeOutcome() {
	o, w := &r.outcome, r.world
	for _, m := range w.fleet.Machines() {
		r.losses.settle(m)
		switch m.Role {
		case machine.Driver:
			o.Drivers = append(o.Drivers, m.Who)
		case machine.Service:
			o.Services = append(o.Services, m.Who)
		}
	}
	for i, c := range w.checksOf(judge.Condition) {
		o.Goals = append(o.Goals, judge.Goal{Name: c.name, Reached: r.judge.HasReached(i)})
	}
	o.Contentions, o.QuirksTaken, o.Timers = w.fleet.Contentions(), w.fleet.QuirksTaken(), w.fleet.TimerSites()
	o.TimersFired, o.ProgramWork, o.Refused = w.fleet.TimersFired(), w.fleet.ProgramWork(), w.fleet.Refused()
	if err := r.judge.Verdict().Err; r.overlay == nil && o.Observer != nil && judge.IsDeadlock(err) {
		o.MayWake = slices.ContainsFunc(goruntime.InBubble(goruntime.OwnBubble()), goruntime.Goroutine.Sleeps)
	}
	r.historian.complete(o, &r.judge)
	o.Strikes, o.LostReply, o.LostSession = r.losses.strikes, r.losses.reply, r.losses.session
	o.Elapsed, o.Longest, o.Dialled = w.clock.Now(), r.judge.LongestWait(), r.Setting.Stock || w.fleet.HasDialled()
}

// askToEnd gives the processes time to notice that their contexts and clients have ended.
func (r *run) askToEnd() {
	fleet, clock := r.world.fleet, r.world.clock
	if r.Setting.Stock {
		fleet.CloseStockClients()
		r.quiesce()
	}
	fleet.CutOff()
	r.quiesce()
	for end := clock.Now() + max(r.Setting.StuckAfter, lastCall); fleet.Straggler() != "" && clock.Now() < end; {
		r.sleep(min(end-clock.Now(), lastCall))
	}
}

func (r *run) findLeaks() {
	r.quiesce()
	if left := r.world.fleet.LeftBehind(); len(left) > 0 {
		r.judge.Leaked(r.world.fleet.Straggler())
		all := goruntime.InBubble(goruntime.OwnBubble())
		r.outcome.Stacks = slices.DeleteFunc(all, func(g goruntime.Goroutine) bool { return !slices.Contains(left, g.ID) })
	}
}

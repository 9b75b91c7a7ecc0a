package machine

import (
	"iter"
	"slices"
	"strconv"

	"github.com/zksim/zksim/internal/sim/judge"
)

// How a fleet ends, once the run's steps are over.

// End comes first. A machine that is added after it never starts.
func (f *Fleet) End() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.isEnding = true
	for _, m := range f.machines {
		m.process.hasSurvived = m.state != Down
	}
}

// CloseStockClients starts to close those that Process.Client has given out.
func (f *Fleet) CloseStockClients() {
	for p := range f.processes() {
		p.clients.CloseStock()
	}
}

// processes yields those that live, and then those that have.
func (f *Fleet) processes() iter.Seq[*Process] {
	var latest, past []*Process
	for _, m := range f.Machines() {
		latest, past = append(latest, m.process), append(past, m.pastLives...)
	}
	return slices.Values(append(latest, past...))
}

// CutOff ends every process's context and clients, which asks it to return.
func (f *Fleet) CutOff() {
	for _, m := range f.Machines() {
		m.cutOff()
	}
}

// Straggler names a process that has not returned, if there is one.
func (f *Fleet) Straggler() (name string) {
	all := f.processes()
	f.mu.Lock()
	defer f.mu.Unlock()
	for p := range all {
		if p.goroutines > 0 {
			return p.Name()
		}
	}
	return ""
}

// Abandon ends each goroutine that reaches out from now on.
func (f *Fleet) Abandon() { f.isOver.Store(true) }

// LeftBehind needs the overlay. It returns the ids of the goroutines that are left, but for the scheduler.
func (f *Fleet) LeftBehind() []int64 {
	left := f.Overlay.ZksimGoroutines(f.scenario.owner)[1:]
	for _, m := range f.Machines() {
		if m.program == nil { // A program's have gone with its process.
			left = append(left, f.Overlay.ZksimGoroutines(m.process.system.owner)...)
		}
	}
	return left
}

// Kill needs the overlay. It ends the processes together.
func (f *Fleet) Kill() {
	for done := 0; done < len(f.Machines()); { // A deferred call may add one.
		dying := f.Machines()[done:]
		for _, m := range dying {
			m.process.system.kill()
			m.cutOff()
		}
		for _, m := range dying {
			m.process.system.awaitDeath()
		}
		done += len(dying)
	}
}

// LetLinksFlow has messages delivered with no steps, for cleanups that use the processes' clients.
func (f *Fleet) LetLinksFlow() {
	for _, m := range f.Machines() {
		m.changeLinks(func() { f.Network.SetUnattended(&m.host, true) })
	}
}

// Cleanup is a function that was given to t.Cleanup.
type Cleanup struct {
	judge.Part
	Run    func()
	Counts bool // The assertions of a process that has crashed do not.
}

// Cleanups yields them latest first. One may add another.
func (f *Fleet) Cleanups() iter.Seq[Cleanup] {
	return func(yield func(Cleanup) bool) {
		f.isCleaningUp.Store(true)
		if f.endTestContext != nil {
			f.endTestContext()
		}
		for next, ok := f.takeCleanup(); ok && yield(next); {
			next, ok = f.takeCleanup()
		}
	}
}

func (f *Fleet) takeCleanup() (Cleanup, bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	count := len(f.cleanups)
	if count == 0 {
		return Cleanup{}, false
	}
	last := f.cleanups[count-1]
	f.cleanups, f.part = f.cleanups[:count-1], judge.Part{Role: "cleanup", Name: strconv.Itoa(count)}
	return Cleanup{f.part, last.run, last.of == nil || last.of.hasSurvived}, true
}

// KillScenario needs the overlay. It ends what the set-up, the checks and the cleanups have started.
func (f *Fleet) KillScenario() {
	f.scenario.kill()
	f.scenario.awaitDeath()
}

// Freeze stops a run that hangs, for good, if there is an overlay. It is called from outside the bubble.
func (f *Fleet) Freeze() {
	if f.scenario.owner != nil {
		f.Overlay.ZksimFreeze(f.scenario.owner)
	}
}

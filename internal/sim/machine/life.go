package machine

import (
	"fmt"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/lockstep"
	"github.com/zksim/zksim/internal/sim/lockstep/record"
)

// life is a program's child, and the lockstep.Host of that.
type life struct {
	*lockstep.Life
	*system
	program *Program

	stepSeed, turnsInStep uint64
}

// start follows the first step of a process.
func (p *Program) start() {
	const beyondLinux, livesEach = 4_200_000, 10_000 // No real process has such an id.
	f, l := p.fleet, &life{system: &p.starting.system, program: p}
	p.starting = nil
	p.starts++
	cmd := lockstep.Command{
		Binary: p.binary, Args: p.args, Env: p.environment(), Watch: f.Watch, Files: p.files, Hostname: p.m.Name, Seed: l.nextSeed(),
		Greeting: record.Greeting{PID: beyondLinux + int64(p.m.Who)*livesEach + int64(p.starts), SwitchOdds: f.Quirks.Odds[Switch], IsObserved: f.Remark != nil},
	}
	for _, quirk := range f.Quirks.Only {
		if quirk.Kind() == Switch {
			cmd.OnlySwitches = append(cmd.OnlySwitches, uint64(quirk>>quirkKindBits))
		}
	}
	var err error
	f.Overlay.ZksimUnowned(func() { l.Life, err = lockstep.Start(cmd, l) })
	if err != nil {
		l.fail(fmt.Errorf("%w: it cannot be started: %w", judge.ErrInconclusive, err))
		return
	}
	p.life = l
}

// nextSeed follows from that of the step, as an in-process goroutine's draws do.
func (l *life) nextSeed() uint64 {
	if seed := l.program.fleet.stepSeed; l.stepSeed != seed {
		l.stepSeed, l.turnsInStep = seed, 0
	}
	l.turnsInStep++
	return form.Mix(l.stepSeed ^ form.Mix(uint64(l.process.m.Who)<<32|l.turnsInStep))
}

func (l *life) isAwake() bool { return l != nil && !l.env.Overlay.ZksimIsPaused(l.owner) }

func (l *life) takeTurn(at, horizon, undisturbed time.Duration) {
	m := l.process.m
	l.program.fleet.programTurns++
	armed := m.pointsToPause.Load()
	points := l.Run(record.Turn{
		Now: int64(at), Horizon: int64(horizon), Undisturbed: int64(undisturbed),
		ClockAhead: int64(m.clockAhead), Seed: l.nextSeed(), PointsToPause: armed,
	})
	if points < armed { // Or else it has paused, which Paused is to hear.
		m.pointsToPause.Store(armed - points)
	}
}

func (l *life) serve() {
	e := l.Serve()
	if e == nil {
		return
	}
	l.program.stop()
	switch {
	case e.HasHung:
		l.fail(&HangError{e.Stacks, e.LastOutput})
	case e.Death != "":
		l.fail(deathOf(e))
	default:
		l.noteExit(e.Status)
	}
}

// deathOf names the function, since many panics have the same words.
func deathOf(e *lockstep.Ending) *PanicError {
	death := &PanicError{text: e.Death}
	if len(e.Stacks) > 0 {
		death.Frames = e.Stacks[0].Frames()
	}
	for _, f := range death.Frames {
		if !f.IsStandard() {
			death.text += ", in " + f.Function[strings.LastIndexByte(f.Function, '/')+1:]
			break
		}
	}
	return death
}

// HangError is a program that has not ended its turn.
type HangError struct {
	Stacks     []goruntime.Goroutine
	LastOutput []string
}

var errProgramHangs = fmt.Errorf("%w: %w: a goroutine spins, or waits in a system call", judge.ErrInconclusive, judge.ErrHang)

func (*HangError) Error() string { return errProgramHangs.Error() }

func (*HangError) Unwrap() error { return errProgramHangs }

func (l *life) remark(text string, stack []uintptr) {
	if l.env.Remark != nil {
		l.env.Remark(l.process.Name(), text, stack)
	}
}

func (l *life) Go(call func()) {
	go func() {
		goruntime.GrowStack(0)
		l.env.Overlay.ZksimJoin(l.owner)
		call()
	}()
}

func (l *life) Wake() { l.env.Clock.Wake() }

func (l *life) PrintLine(line string) {
	if strings.TrimSpace(line) != "" {
		l.Print(line)
	}
	for _, listen := range l.program.listeners {
		answer := l.program.fleet.Ask(judge.Part{Role: "the output of", Name: l.process.Name()}, func() error {
			listen(line)
			return nil
		})
		l.env.Report(answer.Err)
	}
}

func (l *life) Refused(why string, stack []uintptr) {
	l.remark("REFUSED: "+why, stack)
	what, _, _ := strings.Cut(strings.TrimPrefix(why, "it cannot "), ": ")
	l.program.fleet.refused = AddRefusals(l.program.fleet.refused, "to "+what)
}

func (l *life) AwaitStep(does string, stack []uintptr, then func()) {
	l.env.mu.Lock()
	defer l.env.mu.Unlock()
	l.process.m.await(&Wait{Does: does, Callers: stack, then: then})
}

func (l *life) Switched(occasion uint64, stack []uintptr) {
	l.env.quirks.note(Quirk(occasion)<<quirkKindBits | Quirk(Switch))
	l.remark(givesWay, stack)
}

// Paused does nothing if the pause has been called off while the program ran ahead.
func (l *life) Paused(stack []uintptr) {
	if m := l.process.m; m.pointsToPause.Swap(0) > 0 {
		m.pausedAt.Store(&stack)
		l.env.Overlay.ZksimSetPaused(l.owner, true)
	}
}

func (l *life) TimerSite(span time.Duration, stack []uintptr) *goruntime.TimerSite {
	var site goruntime.Stack
	return l.env.timerSite(span, &site, copy(site[:], stack))
}

package machine

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/zksim/zksim/internal/sim/filetree"
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/lockstep"
	"github.com/zksim/zksim/internal/sim/lockstep/record"
)

// Program is a service whose every process is a child of this one. Package sim describes its methods.
// It needs the overlay, so only one goroutine uses it at a time.
type Program struct {
	fleet     *Fleet
	m         *Machine
	binary    *lockstep.Binary
	args      []string
	variables map[string]string
	files     *filetree.Tree // nil if it cannot run
	listeners []func(line string)

	starting *Process // whose first step has been taken
	life     *life    // nil while it is down
	starts   int
}

// AddProgram is Add for one. If it cannot run, the run fails before its first step.
func (f *Fleet) AddProgram(name, pkg string, args []string) *Program {
	p := &Program{fleet: f, args: slices.Clone(args), variables: map[string]string{
		"HOME": record.Home, "HOSTNAME": name, "PATH": "/usr/local/bin:/usr/bin:/bin", "TZ": "UTC",
	}}
	p.Upgrade(pkg)
	if p.binary == nil {
		return p
	}
	p.files, f.programs = p.binary.NewTree(), append(f.programs, p)
	p.m = &Machine{Name: name, Role: Service, program: p, main: func(process *Process) error {
		p.starting = process
		return nil
	}}
	f.add(p.m)
	return p
}

// Upgrade is for sim.Program.
func (p *Program) Upgrade(pkg string) {
	if p.fleet.Overlay == nil {
		p.fleet.Report(errors.New("a program needs the overlay.\n" + judge.MainAdvice))
		return
	}
	p.fleet.Overlay.ZksimRunsPrograms()
	binary, err := lockstep.Built(pkg)
	if notBuilt, ok := errors.AsType[*lockstep.NotBuiltError](err); ok {
		p.fleet.unbuilt = append(p.fleet.unbuilt, notBuilt.Package)
	}
	if err != nil {
		p.fleet.Report(fmt.Errorf("%w: %w", judge.ErrInconclusive, err))
		return
	}
	p.binary = binary
}

// Unbuilt are the packages that must be built before the run is made again.
func (f *Fleet) Unbuilt() []string { return f.unbuilt }

// Refused is what programs have tried, and may not do.
func (f *Fleet) Refused() []string { return f.refused }

// AddRefusals keeps the first few that differ.
func AddRefusals(all []string, more ...string) []string {
	const kept = 8
	for _, refusal := range more {
		if len(all) < kept && !slices.Contains(all, refusal) {
			all = append(all, refusal)
		}
	}
	return all
}

// Setenv is for sim.Program.
func (p *Program) Setenv(key, value string) {
	if key == "" || strings.ContainsAny(key, "=\x00") || strings.Contains(value, "\x00") {
		p.fleet.Report(fmt.Errorf("no environment can have the variable %q with the value %q", key, value))
		return
	}
	p.variables[key] = value
}

func (p *Program) environment() (all []string) {
	for _, key := range slices.Sorted(maps.Keys(p.variables)) {
		all = append(all, key+"="+p.variables[key])
	}
	return all
}

// Dir is for sim.Program.
func (p *Program) Dir() string {
	if p.files == nil { // The run has failed. Nothing must be written in its place.
		return os.DevNull
	}
	dir, err := p.files.Home()
	p.fleet.Report(err)
	return dir
}

// OnOutput is for sim.Program.
func (p *Program) OnOutput(listen func(line string)) { p.listeners = append(p.listeners, listen) }

// Signal is for sim.Program.
func (p *Program) Signal(signal os.Signal) {
	number, ok := signal.(syscall.Signal)
	if !ok {
		p.fleet.Report(fmt.Errorf("%v is no signal that a program can get", signal))
	}
	if l := p.life; ok && l != nil {
		l.process.wasSignalled = true
		l.remark(fmt.Sprintf("gets the signal %q", signal), nil)
		l.Signal(number)
	}
}

// Life numbers its starts from 1. It is zero while the program is down.
func (p *Program) Life() int {
	if p.life == nil {
		return 0
	}
	return p.starts
}

// Go runs a function of the simulator's on the program's machine, until the present life ends.
func (p *Program) Go(run func()) {
	if p.life != nil {
		p.life.Go(run)
	}
}

// Fail fails the run, and blames the program.
func (p *Program) Fail(err error) { p.fleet.Report(&judge.Blame{Part: p.m.part(), Err: err}) }

// stop ends the present life, if there is one.
func (p *Program) stop() {
	if p.life != nil {
		p.life.Kill()
		p.fleet.programTimersFired += p.life.TimersFired()
	}
	p.life, p.starting = nil, nil
}

// Release ends every child, and removes its files. It is called from outside the bubble, once the run has ended or hung.
func (f *Fleet) Release() {
	for _, p := range f.programs {
		if l := p.life; l != nil {
			l.Kill()
		}
		p.files.Remove()
	}
}

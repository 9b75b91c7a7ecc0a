// Package simulate is "zksim simulate": the scenario for a main package that has no test.
package simulate

import (
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/zksim/zksim/internal/sim/machine"
	"github.com/zksim/zksim/sim"
)

// Deployment says how a package is run. In its texts {n} stands for a replica's number.
type Deployment struct {
	Package, Name string
	Replicas      int
	Args, Env     []string
	Files         string // a directory to copy, unless it is empty

	RestartsWithin time.Duration // zero for no graceful restarts
	NeverLogs      []*regexp.Regexp
	Answers        []string // URLs
}

// replica is one of them, in one run.
type replica struct {
	*machine.Program
	name        string
	stoppedLife int // which has been asked to end
}

// Scenario is a sim.Scenario.
func (d *Deployment) Scenario(w *sim.World) {
	var replicas []*replica
	for n := 1; n <= d.Replicas; n++ {
		replicas = append(replicas, d.deploy(w, n))
	}
	if d.RestartsWithin == 0 {
		return
	}
	for n := 1; n <= operators; n++ {
		w.Driver(fmt.Sprint("operator-", n), func(p *sim.Process) error {
			perhapsRestart(p, replicas[rand.N(len(replicas))], d.RestartsWithin)
			return nil
		})
	}
	w.Eventually(func() error {
		for _, r := range replicas {
			if r.stoppedLife != 0 && r.stoppedLife == r.Life() {
				return fmt.Errorf("%s will not stop: it has been sent SIGTERM, and has not exited", r.name)
			}
		}
		return nil
	})
}

func (d *Deployment) deploy(w *sim.World, n int) *replica {
	numbered := strings.NewReplacer("{n}", strconv.Itoa(n)).Replace
	var args []string
	for _, arg := range d.Args {
		args = append(args, numbered(arg))
	}
	r := &replica{name: fmt.Sprint(d.Name, "-", n)}
	r.Program = (*machine.Program)(w.Program(r.name, d.Package, args...))
	for _, setting := range d.Env {
		key, value, _ := strings.Cut(numbered(setting), "=")
		r.Setenv(key, value)
	}
	if d.Files != "" {
		if err := os.CopyFS(r.Dir(), os.DirFS(d.Files)); err != nil {
			r.Fail(fmt.Errorf("%w: its files cannot be copied: %w", sim.ErrInconclusive, err))
		}
	}
	for _, pattern := range d.NeverLogs {
		r.OnOutput(func(line string) {
			if pattern.MatchString(line) { // The report has the line, whose details would make each failure a kind of its own.
				r.Fail(fmt.Errorf("it has logged a line that matches %s", pattern))
			}
		})
	}
	for _, url := range d.Answers {
		w.Eventually((&probe{replica: r, url: numbered(url)}).check)
	}
	return r
}

// operators each make at most one restart, so that a report can leave out those that it does not need.
const operators = 3

// perhapsRestart leaves about a third of the runs alone. Some restarts meet a start.
func perhapsRestart(p *sim.Process, r *replica, within time.Duration) {
	if rand.N(operators) > 0 {
		return
	}
	if rand.N(8) == 0 {
		within = min(within, time.Second)
	}
	p.Sleep(rand.N(within).Truncate(time.Millisecond))
	r.stoppedLife = r.Life()
	r.Signal(syscall.SIGTERM)
}

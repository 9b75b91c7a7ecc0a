package sched

import (
	"errors"
	"slices"
	"time"

	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/machine"
	"github.com/zksim/zksim/internal/sim/rules"
)

// Rules says what a run does about the built-in ones, beside judge.Limits.
type Rules struct {
	Exempt []rules.Exemption
	Shown  rules.Rule // whose advice is to fail the run, so that it gets a report
	// isLearning is set for the run that the norms are taken from.
	isLearning bool
}

// errKept ends the run for the norms, once what is held has outlasted every timer.
var errKept = errors.New("a node is kept for good")

// historian is judge.History.
type historian struct {
	world *World
	norms *rules.Norms // nil until some run has needed them

	lacksNorms bool // so the run is void
	missteps   int  // that have been judged
	processes  []rules.Process
	giveNorms  func() *rules.Norms
}

func newHistorian(w *World, norms *rules.Norms) *historian {
	h := &historian{world: w, norms: norms}
	h.giveNorms = func() *rules.Norms {
		if h.norms == nil {
			h.norms, h.lacksNorms = new(rules.Norms), true
		}
		return h.norms
	}
	return h
}

func (h *historian) moment() rules.Moment {
	h.processes = h.processes[:0]
	for _, m := range h.world.fleet.Machines() {
		status := m.Status()
		isAtWork := status.Running && status.State == machine.Up && !status.Signalled
		h.processes = append(h.processes, rules.Process{Name: m.Name, IsService: m.Role == machine.Service, IsAtWork: isAtWork})
	}
	return rules.Moment{Now: h.world.clock.Now(), Processes: h.processes, Exempt: h.world.setting.Rules.Exempt, Norms: h.giveNorms}
}

func errorOf(f *rules.Finding) error {
	if f == nil {
		return nil
	}
	return f
}

func (h *historian) HasOnlyServices() bool {
	return !slices.ContainsFunc(h.world.fleet.Machines(), func(m *machine.Machine) bool { return m.Role != machine.Service })
}

func (h *historian) Misstep() error {
	ledger := h.world.zk.Ledger()
	if ledger.Missteps() == h.missteps || h.world.setting.Rules.isLearning {
		return nil
	}
	h.missteps = ledger.Missteps()
	return errorOf(ledger.Misstep(h.moment()))
}

func (h *historian) Neglect(since time.Duration) error {
	switch ledger := h.world.zk.Ledger(); {
	case !h.world.setting.Rules.isLearning:
		return errorOf(ledger.Neglect(h.moment(), since))
	case ledger.IsHolding(h.moment(), since):
		return errKept
	}
	return nil
}

func (h *historian) WantedAdvice() error {
	if wanted := h.world.setting.Rules.Shown; wanted != "" {
		for _, f := range h.advice() {
			if f.Rule == wanted {
				return f
			}
		}
	}
	return nil
}

func (h *historian) LongestTimer(within time.Duration) time.Duration {
	return h.world.fleet.LongestTimer(within)
}

func (h *historian) advice() []*rules.Finding { return h.world.zk.Ledger().Advice(h.moment()) }

// complete follows the last step.
func (h *historian) complete(o *Outcome, j *judge.Run) {
	verdict := j.Verdict()
	isForGood := errors.Is(verdict.Err, errKept)
	switch {
	case !verdict.Passed() && !isForGood:
	case h.world.setting.Rules.isLearning:
		keptSince, hasKeptVigil := j.VigilBegan()
		if !hasKeptVigil {
			keptSince = h.world.clock.Now() / 2
		}
		o.norms = h.world.zk.Ledger().Norms(h.moment(), keptSince, isForGood)
	default:
		o.Findings = h.advice()
	}
}

// plainest is the chooser of the run for the norms.
type plainest struct{}

func (plainest) Begin()                     {}
func (plainest) Choose(v View) (Step, bool) { return Nth(v, 0), true }
func (plainest) Observe(View)               {}
func (plainest) End(*Outcome)               {}

// learnNorms makes a run with no fault, once for a search. It depends on no seed, so a replay has the same norms.
func (rn *Runner) learnNorms(scenario func(*World)) {
	s := rn.shared
	s.learning.Do(func() {
		job := Job{Setting: s.setting, Scenario: scenario, Chooser: plainest{}}
		job.Setting.Rules = Rules{isLearning: true}
		norms := rn.Run(job).norms
		if norms == nil { // That run has failed, and the search has its own ways to come upon that.
			norms = new(rules.Norms)
		}
		s.norms.Store(norms)
	})
}

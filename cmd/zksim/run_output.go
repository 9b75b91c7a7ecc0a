package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/sim"
	"github.com/zksim/zksim/sim/scenarios"
)

// sampleFlaw is the one failure that a run of every scenario shows in full.
const sampleFlaw = "watch-before-exists"

type verdict struct {
	scenario scenarios.Scenario
	sim.Result
	took        time.Duration
	exhaustive  bool // was asked for
	interrupted bool
}

func (v verdict) word() string {
	switch {
	case v.Failure == nil && v.interrupted:
		return "INTERRUPTED"
	case v.Failure == nil && v.scenario.Flawed:
		return "MISSED"
	case v.Failure == nil:
		return "pass"
	case v.scenario.Flawed && showsAFlaw(v.Failure.Err):
		return "caught"
	}
	return "FAIL"
}

// showsAFlaw is false for a failure of the search itself.
func showsAFlaw(err error) bool {
	return !errors.Is(err, sim.ErrNondeterministic) && !errors.Is(err, sim.ErrStaleToken) && !errors.Is(err, sim.ErrNeverReached)
}

func (v verdict) expected() bool { return v.word() == "pass" || v.word() == "caught" }

// runPrinter writes a line for each scenario as it ends, and the failures last.
type runPrinter struct {
	out, terminal io.Writer // terminal is nil unless a person is watching
	json, showAll bool
	width         int
	verdicts      []verdict
}

func newRunPrinter(cmd *cobra.Command, asJSON bool, chosen []scenarios.Scenario, showAll bool) *runPrinter {
	p := &runPrinter{out: cmd.OutOrStdout(), json: asJSON, showAll: showAll, width: len("SCENARIO")}
	if isTerminal(cmd.ErrOrStderr()) {
		p.terminal = cmd.ErrOrStderr()
	}
	for _, s := range chosen {
		p.width = max(p.width, len(s.Name))
	}
	return p
}

func (p *runPrinter) progress(s scenarios.Scenario) sim.Option {
	if p.terminal == nil {
		return sim.Progress(nil)
	}
	last := time.Now()
	return sim.Progress(func(r sim.Result) {
		if time.Since(last) > 100*time.Millisecond {
			last = time.Now()
			fmt.Fprintf(p.terminal, "%s%-*s %9d %11d", clearLine, p.width, s.Name, r.Runs, r.Steps)
		}
	})
}

func (p *runPrinter) add(v verdict) {
	if p.terminal != nil {
		fmt.Fprint(p.terminal, clearLine)
	}
	p.verdicts = append(p.verdicts, v)
	if p.json {
		p.addJSON(v)
		return
	}
	if len(p.verdicts) == 1 {
		fmt.Fprintf(p.out, "%-*s %9s %11s %9s  VERDICT\n", p.width, "SCENARIO", "RUNS", "STEPS", "RUNS/S")
	}
	note := ""
	switch {
	case v.Failure != nil:
		note, _, _ = strings.Cut(": "+v.Failure.Err.Error(), "\n")
	case v.Exhausted:
		note = ": no schedule is left"
	case v.exhaustive:
		note = " so far: some schedules are left"
	}
	fmt.Fprintf(p.out, "%-*s %9d %11d %9.0f  %s%s\n", p.width, v.scenario.Name, v.Runs, v.Steps, float64(v.Runs)/v.took.Seconds(), v.word(), note)
}

func (p *runPrinter) addJSON(v verdict) {
	type failure struct {
		Error   string    `json:"error"`
		Token   string    `json:"token"`
		Trace   sim.Trace `json:"trace"`
		Tree    string    `json:"tree"`
		Details string    `json:"details,omitempty"`
	}
	line := struct {
		Scenario       string            `json:"scenario"`
		Flawed         bool              `json:"flawed"`
		Verdict        string            `json:"verdict"`
		Seed           uint64            `json:"seed"`
		Runs           int               `json:"runs"`
		Steps          int               `json:"steps"`
		Exhausted      bool              `json:"exhausted"`
		Faults         map[sim.Fault]int `json:"faults"`
		Seconds        float64           `json:"seconds"`
		VirtualSeconds float64           `json:"virtualSeconds"`
		Coverage       sim.Coverage      `json:"coverage"`
		LeftOut        sim.LeftOut       `json:"leftOut,omitzero"`
		Failure        *failure          `json:"failure,omitempty"`
	}{
		v.scenario.Name, v.scenario.Flawed, strings.ToLower(v.word()), v.Seed, v.Runs, v.Steps, v.Exhausted,
		v.Faults, v.took.Seconds(), v.VirtualTime.Seconds(), v.Coverage, v.LeftOut, nil,
	}
	if f := v.Failure; f != nil {
		line.Failure = &failure{f.Err.Error(), f.Token, f.Trace, f.Tree, f.Details}
	}
	_ = json.NewEncoder(p.out).Encode(line) // execute reports an output that has failed.
}

// finish shows the details, those of unexpected verdicts first. It returns the result for --html:
// the first failure shown, or else the first pass.
func (p *runPrinter) finish() (first sim.Result, err error) {
	surprises := slices.DeleteFunc(slices.Clone(p.verdicts), verdict.expected)
	shown := slices.Clone(surprises)
	for _, v := range p.verdicts {
		if v.expected() && (p.showAll || v.scenario.Name == sampleFlaw) {
			shown = append(shown, v)
		}
	}
	for _, v := range shown {
		if first.Runs == 0 || first.Failure == nil && v.Failure != nil {
			first = v.Result
		}
		switch {
		case p.json:
		case v.Failure == nil:
			fmt.Fprintf(p.out, "\n%s: no failure in %v\n\n%s", v.scenario.Name, v.Result, v.Coverage.Table())
		default:
			fmt.Fprintf(p.out, "\n%s: %v\nreplay: zksim replay %s\n", v.scenario.Name, v.Failure, v.Failure.Token)
		}
	}
	seed := p.verdicts[0].Seed
	if p.verdicts[len(p.verdicts)-1].interrupted {
		return first, errInterrupted
	}
	if len(surprises) > 0 {
		return first, fmt.Errorf("%d of %d scenarios did not go as they should (seed %d)", len(surprises), len(p.verdicts), seed)
	}
	if !p.json {
		fmt.Fprintf(p.out, "\nok: every correct design passed and every flawed one was caught (seed %d)\n", seed)
	}
	return first, nil
}

func writePage(path string, shown sim.Result) error {
	if path == "" {
		return nil
	}
	return os.WriteFile(path, shown.HTML(), 0o644)
}

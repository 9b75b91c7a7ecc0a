package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/internal/cli/sweep"
)

const (
	logEvery     = 10 * time.Second // between lines of progress, where no terminal shows them
	shownUnfired = 10
)

// sweepPrinter shows progress on standard error, and the result on standard output.
type sweepPrinter struct {
	out, log      io.Writer
	onTerminal    bool
	exec, command []string
	loggedAt      time.Time
}

func newSweepPrinter(cmd *cobra.Command, exec, command []string) *sweepPrinter {
	return &sweepPrinter{out: cmd.OutOrStdout(), log: cmd.ErrOrStderr(), onTerminal: isTerminal(cmd.ErrOrStderr()), exec: exec, command: command}
}

func (p *sweepPrinter) progress(r sweep.Result) {
	line := fmt.Sprintf("%s; %d failed", r.Tried(), len(r.Failures))
	switch {
	case p.loggedAt.IsZero():
		fmt.Fprintf(p.log, "the clean run made %s in %s: %d single faults to try\n", sweep.Plural(r.Requests, "request"), sweep.Plural(r.Sessions, "session"), r.Singles.Total)
		p.loggedAt = time.Now()
	case p.onTerminal:
		fmt.Fprint(p.log, clearLine, line)
	case time.Since(p.loggedAt) > logEvery:
		fmt.Fprintln(p.log, line)
		p.loggedAt = time.Now()
	}
}

// finish prints the result, and returns the command's error.
func (p *sweepPrinter) finish(r sweep.Result, err error, took time.Duration, asJSON bool) error {
	if p.onTerminal {
		fmt.Fprint(p.log, clearLine)
	}
	if clean, ok := errors.AsType[*sweep.CleanError](err); ok {
		fmt.Fprint(p.log, clean.Details())
	}
	verdict := "error"
	if err == nil {
		verdict, err = r.Verdict()
	}
	if asJSON {
		p.printJSON(r, verdict, err, took)
		return err
	}
	p.printFailures(r.Failures)
	p.printUnfired(r.Unfired)
	if err == nil {
		fmt.Fprintf(p.out, "%s: no failure under %s (%s, %v)\n", verdict, r.Tried(), sweep.Plural(r.Runs, "run"), took.Round(100*time.Millisecond))
	}
	return err
}

// printFailures gives the details only for the first of those that are alike.
func (p *sweepPrinter) printFailures(failures []sweep.Failure) {
	for i, f := range failures {
		word, note := "FAIL", ""
		if !f.Confirmed {
			word, note = "FLAKY", ", but it passed when repeated"
		}
		fmt.Fprintf(p.out, "%s  %s: %s%s\n", word, sweep.Describe(f.Faults), f.Ending(), note)
		if !slices.ContainsFunc(failures[:i], f.Resembles) {
			fmt.Fprint(p.out, f.Details())
		}
		fmt.Fprintf(p.out, "  repeat: %s\n\n", f.Repeat(p.exec, p.command))
	}
}

func (p *sweepPrinter) printUnfired(unfired []sweep.Fault) {
	if len(unfired) > 0 {
		fmt.Fprintf(p.out, "%d never fired, since the command's requests differ from run to run:\n", len(unfired))
	}
	for _, fault := range unfired[:min(len(unfired), shownUnfired)] {
		fmt.Fprintf(p.out, "  %s\n", fault.Describe())
	}
	if len(unfired) > shownUnfired {
		fmt.Fprintf(p.out, "  and %d more\n", len(unfired)-shownUnfired)
	}
}

func (p *sweepPrinter) printJSON(r sweep.Result, verdict string, err error, took time.Duration) {
	type failure struct {
		Faults    []sweep.Fault `json:"faults"`
		Confirmed bool          `json:"confirmed"`
		Status    int           `json:"status"`
		TimedOut  bool          `json:"timedOut"`
		Calls     []string      `json:"calls"`
		Output    string        `json:"output"`
		Repeat    string        `json:"repeat"`
	}
	result := struct {
		Verdict  string        `json:"verdict"`
		Error    string        `json:"error,omitempty"`
		Requests int           `json:"requests"`
		Singles  sweep.Tally   `json:"singles"`
		Pairs    sweep.Tally   `json:"pairs"`
		Runs     int           `json:"runs"`
		Seconds  float64       `json:"seconds"`
		Failures []failure     `json:"failures"`
		Unfired  []sweep.Fault `json:"unfired"`
	}{verdict, "", r.Requests, r.Singles, r.Pairs, r.Runs, took.Seconds(), []failure{}, append([]sweep.Fault{}, r.Unfired...)}
	if err != nil {
		result.Error = err.Error()
	}
	for _, f := range r.Failures {
		result.Failures = append(result.Failures, failure{f.Faults, f.Confirmed, f.Status, f.TimedOut, f.Calls, f.Output, f.Repeat(p.exec, p.command)})
	}
	_ = json.NewEncoder(p.out).Encode(result) // execute reports an output that has failed.
}

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/zksim/zksim/internal/sweep"
)

const (
	logEvery       = 10 * time.Second // between lines of progress, where no terminal shows them
	shownUnreached = 10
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
	line := fmt.Sprintf("%s; %d failed", tried(r), len(r.Failures))
	switch {
	case p.loggedAt.IsZero():
		fmt.Fprintf(p.log, "the clean run made %s in %s: %d single faults to try\n", plural(r.Requests, "request"), plural(r.Sessions, "session"), r.Singles.Total)
		p.loggedAt = time.Now()
	case p.onTerminal:
		fmt.Fprint(p.log, clearLine, line)
	case time.Since(p.loggedAt) > logEvery:
		fmt.Fprintln(p.log, line)
		p.loggedAt = time.Now()
	}
}

func plural(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

func tried(r sweep.Result) string {
	text := fmt.Sprintf("%d of %d single faults", r.Singles.Tried, r.Singles.Total)
	if r.Pairs.Tried > 0 {
		text += fmt.Sprintf(" and %d of %d pairs", r.Pairs.Tried, r.Pairs.Total)
	}
	return text
}

// finish prints the result, and returns the command's error.
func (p *sweepPrinter) finish(r sweep.Result, err error, took time.Duration, asJSON bool) error {
	if p.onTerminal {
		fmt.Fprint(p.log, clearLine)
	}
	if clean, ok := errors.AsType[*sweep.CleanError](err); ok {
		fmt.Fprint(p.log, clean.Details())
	}
	switch {
	case err != nil:
	case len(r.Failures) > 0:
		err = fmt.Errorf("%s under %s", plural(len(r.Failures), "failure"), tried(r))
	case len(r.Unreached) == r.Singles.Tried+r.Pairs.Tried:
		err = fmt.Errorf("no fault fired in %s, so nothing was tested", tried(r))
	}
	if asJSON {
		p.printJSON(r, err, took)
		return err
	}
	p.printFailures(r.Failures)
	p.printUnreached(r.Unreached)
	if err == nil {
		verdict := "ok"
		if r.Singles.Tried < r.Singles.Total {
			verdict = "out of time"
		}
		fmt.Fprintf(p.out, "%s: no failure under %s (%s, %v)\n", verdict, tried(r), plural(r.Runs, "run"), took.Round(100*time.Millisecond))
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

func (p *sweepPrinter) printUnreached(unreached [][]sweep.Fault) {
	if len(unreached) > 0 {
		fmt.Fprintf(p.out, "%d never fired, since the command's requests differ from run to run:\n", len(unreached))
	}
	for _, faults := range unreached[:min(len(unreached), shownUnreached)] {
		fmt.Fprintf(p.out, "  %s\n", sweep.Describe(faults))
	}
	if len(unreached) > shownUnreached {
		fmt.Fprintf(p.out, "  and %d more\n", len(unreached)-shownUnreached)
	}
}

func (p *sweepPrinter) printJSON(r sweep.Result, err error, took time.Duration) {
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
		Error     string          `json:"error,omitempty"`
		Requests  int             `json:"requests"`
		Singles   sweep.Tally     `json:"singles"`
		Pairs     sweep.Tally     `json:"pairs"`
		Runs      int             `json:"runs"`
		Seconds   float64         `json:"seconds"`
		Failures  []failure       `json:"failures"`
		Unreached [][]sweep.Fault `json:"unreached"`
	}{"", r.Requests, r.Singles, r.Pairs, r.Runs, took.Seconds(), []failure{}, append([][]sweep.Fault{}, r.Unreached...)}
	if err != nil {
		result.Error = err.Error()
	}
	for _, f := range r.Failures {
		result.Failures = append(result.Failures, failure{f.Faults, f.Confirmed, f.Status, f.TimedOut, f.Calls, f.Output, f.Repeat(p.exec, p.command)})
	}
	_ = json.NewEncoder(p.out).Encode(result) // execute reports an output that has failed.
}

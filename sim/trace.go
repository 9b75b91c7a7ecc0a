package sim

import (
	"fmt"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

// Failure is a run that went wrong, shrunk.
type Failure struct {
	Err   error  // wraps what the process or check returned, or one of this package's errors
	Token string // for Replay
	Trace Trace

	Tree       string // as the run left it
	Details    string // who waits for what, or the stacks concerned
	FoundSteps int    // the length of the run before it was shrunk
}

// String is the whole report.
func (f *Failure) String() string {
	var text strings.Builder
	fmt.Fprintln(&text, printable(f.Err.Error()))
	if len(f.Trace) > 0 {
		fmt.Fprintf(&text, "\n%s:\n%v", f.length(), f.Trace)
	}
	if f.Details != "" {
		fmt.Fprintf(&text, "\n%s", f.Details)
	}
	if f.Tree != "" {
		fmt.Fprintf(&text, "\nThe tree at the end:\n")
		for line := range strings.Lines(f.Tree) {
			text.WriteString("  " + line)
		}
	}
	return text.String()
}

func (f *Failure) length() string {
	if f.FoundSteps > len(f.Trace) {
		return fmt.Sprintf("%s, shrunk from %d", plural(len(f.Trace), "step"), f.FoundSteps)
	}
	return plural(len(f.Trace), "step")
}

// Trace is the steps of a run.
type Trace []Step

// Step is one thing that happened. Long ids in node names are shortened, as in <a1>.
type Step struct {
	Time    time.Duration `json:"time"` // virtual, since the run began
	Kind    StepKind      `json:"kind"`
	Process string        `json:"process,omitempty"` // empty for the server's own steps
	Server  string        `json:"server,omitempty"`  // that takes part, if one does
	Text    string        `json:"text"`
	Source  string        `json:"source,omitempty"` // file and line
	Notes   []string      `json:"notes,omitempty"`  // from Process.Logf
	Tree    string        `json:"-"`                // after the step; only for the last 500
}

// The ends of a long trace that its text shows.
const shownFirst, shownLast = 40, 120

// String gives one numbered line for each step.
func (t Trace) String() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for i, s := range t {
		if i == shownFirst && len(t) > shownFirst+shownLast {
			fmt.Fprintf(table, "\t\t\t... %d steps left out ...\n", len(t)-shownFirst-shownLast)
		}
		if i >= shownFirst && i < len(t)-shownLast {
			continue
		}
		fmt.Fprintf(table, "%4d\t%v\t%s\t%s", i+1, s.Time.Round(time.Millisecond), s.who(), s.Text)
		if s.Source != "" {
			fmt.Fprintf(table, "  (%s)", s.Source)
		}
		fmt.Fprintln(table)
		for _, note := range s.Notes {
			fmt.Fprintf(table, "\t\t\t# %s\n", note)
		}
	}
	table.Flush()
	return text.String()
}

func (s Step) who() string {
	switch {
	case s.Kind == StepRequest:
		return s.Process + " -> " + s.Server
	case s.Kind == StepReply:
		return s.Process + " <- " + s.Server
	case s.Process == "":
		return s.Server
	}
	return s.Process
}

// printable escapes what could drive a terminal. It keeps line breaks.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if r == '\n' || unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}

// oneLine is printable for text that must not pass for a further step.
func oneLine(text string) string { return strings.ReplaceAll(printable(text), "\n", `\n`) }

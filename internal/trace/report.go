package trace

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"

	"github.com/zksim/zksim/internal/sched"
)

// Report is sim.Failure.
type Report struct {
	Err        error
	Token      string
	Steps      []Step
	Tree       string
	Details    string
	FoundSteps int
}

// NewReport describes a run that failed. It has a trace if a [Recorder] observed the run.
func NewReport(o *sched.Outcome) *Report {
	r := &Report{Err: o.Err, Details: stacksText(o.Stacks)}
	if r.Details != "" && o.Advice != "" {
		r.Details += "\n"
	}
	if o.Advice != "" {
		r.Details += o.Advice + "\n"
	}
	if p, ok := errors.AsType[*sched.PanicError](o.Err); ok {
		r.Details += framesText(slices.DeleteFunc(p.Frames, isPlumbing))
	}
	if recorder, ok := o.Observer.(*Recorder); ok {
		recorder.fill(r)
	}
	return r
}

// String is the whole report.
func (r *Report) String() string {
	var text strings.Builder
	fmt.Fprintln(&text, printable(r.Err.Error()))
	if len(r.Steps) > 0 {
		fmt.Fprintf(&text, "\n%s:\n%v", r.length(), Text(r.Steps))
	}
	if r.Details != "" {
		fmt.Fprintf(&text, "\n%s", r.Details)
	}
	if r.Tree != "" {
		fmt.Fprintf(&text, "\nThe tree at the end:\n")
		for line := range strings.Lines(r.Tree) {
			text.WriteString("  " + line)
		}
	}
	return text.String()
}

func (r *Report) length() string {
	if r.FoundSteps > len(r.Steps) {
		return fmt.Sprintf("%s, shrunk from %d", Plural(len(r.Steps), "step"), r.FoundSteps)
	}
	return Plural(len(r.Steps), "step")
}

// Step is sim.Step.
type Step struct {
	Time    time.Duration
	Kind    sched.StepKind
	Process string
	Server  string
	Text    string
	Source  string
	Notes   []string
	Tree    string
}

// isShown is true of the ends of a long trace, and of each fault with the steps around it.
func isShown(steps []Step, i int) bool {
	const first, last, around = 40, 120, 5
	isFault := func(s Step) bool { return s.Kind == sched.StepFault }
	return i < first || i >= len(steps)-last || slices.ContainsFunc(steps[i-around:i+around+1], isFault)
}

// Text gives one numbered line for each step.
func Text(steps []Step) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	leftOut := 0
	for i, s := range steps {
		if !isShown(steps, i) {
			leftOut++
			continue
		}
		if leftOut > 0 {
			fmt.Fprintf(table, "\t\t\t... %s left out ...\n", Plural(leftOut, "step"))
		}
		leftOut = 0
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
	case s.Kind == sched.StepRequest:
		return s.Process + " -> " + s.Server
	case s.Kind == sched.StepReply:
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

// OneLine is printable for text that must not pass for a further step.
func OneLine(text string) string { return strings.ReplaceAll(printable(text), "\n", `\n`) }

// Plural counts a noun.
func Plural(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

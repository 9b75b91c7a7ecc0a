package trace

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/sim/machine"
	"github.com/zksim/zksim/internal/sim/rules"
	"github.com/zksim/zksim/internal/sim/sched"
)

// Report is sim.Failure.
type Report struct {
	Err          error
	Token        string
	Steps        []Step
	Tree         string
	Details      string
	FoundSteps   int
	ShrinkCutoff string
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
	if p, ok := errors.AsType[*machine.PanicError](o.Err); ok {
		r.Details += framesText(slices.DeleteFunc(p.Frames, isPlumbing))
	}
	if hang, ok := errors.AsType[*machine.HangError](o.Err); ok {
		r.Details += stacksText(hang.Stacks) + lastOutputText(hang.LastOutput)
	}
	if f, ok := errors.AsType[*rules.Finding](o.Err); ok {
		r.Details += f.Remedy() + "\n"
	}
	if recorder, ok := o.Observer.(*Recorder); ok {
		recorder.fill(r)
	}
	return r
}

func lastOutputText(lines []string) (text string) {
	if len(lines) > 0 {
		text = "\nIts last output:\n"
	}
	for _, line := range lines {
		text += "    " + OneLine(line) + "\n"
	}
	return text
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
	text := Plural(len(r.Steps), "step")
	if r.FoundSteps > len(r.Steps) {
		text += fmt.Sprintf(", shrunk from %d", r.FoundSteps)
	}
	if r.ShrinkCutoff != "" {
		text += " (" + r.ShrinkCutoff + ")"
	}
	return text
}

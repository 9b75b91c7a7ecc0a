package trace

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/zksim/zksim/internal/sim/sched"
)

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
		fmt.Fprintf(table, "%4d\t%v\t%s\t%s", i+1, s.Time.Truncate(time.Millisecond), s.who(), s.Text)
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

package sweep

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/cli/child"
)

// Repeat is a shell command that makes the run again. exec is zksim exec with the server's flags.
func (o *Outcome) Repeat(exec, command []string) string {
	words := slices.Clone(exec)
	for _, f := range o.Faults {
		words = append(words, "--fault", f.String())
	}
	if o.TimedOut {
		words = append(words, "--timeout", o.Limit.String())
	}
	return child.ShellLine(slices.Concat(words, []string{"--"}, command))
}

// Describe gives several faults in words.
func Describe(faults []Fault) string {
	var words []string
	for _, f := range faults {
		words = append(words, f.Describe())
	}
	return strings.Join(words, ", then ")
}

// Details gives the calls and the output, indented.
func (o *Outcome) Details() string {
	var text strings.Builder
	if len(o.Calls) > 0 {
		fmt.Fprintf(&text, "  calls:\n  %s\n", strings.Join(o.Calls, "\n  "))
	}
	if o.Output != "" {
		text.WriteString("  output:\n")
	}
	for line := range strings.Lines(strings.ToValidUTF8(o.Output, "\uFFFD")) {
		fmt.Fprintf(&text, "    | %s\n", terminalCodes.ReplaceAllString(line, ""))
	}
	return text.String()
}

// terminalCodes matches a colour, or any control character but a tab.
var terminalCodes = regexp.MustCompile(`\x1b\[[0-9;]*m|[^\P{Cc}\t]`)

// Resembles reports whether two failures differ only in which of the like requests were hit.
func (f Failure) Resembles(other Failure) bool {
	return f.Confirmed == other.Confirmed && f.Ending() == other.Ending() &&
		slices.EqualFunc(f.Faults, other.Faults, func(a, b Fault) bool { return a.Effect == b.Effect && a.site == b.site })
}

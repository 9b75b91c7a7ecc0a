// Package coverage adds up what the runs of a search have reached and struck.
package coverage

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/zksim/zksim/internal/sim/sched"
	"github.com/zksim/zksim/internal/sim/trace"
)

// Coverage is sim.Coverage.
type Coverage struct {
	Calls                  []Call
	LostReply, LostSession int
	Sometimes              []Condition
}

// Call is sim.CallCoverage.
type Call struct {
	Call          string
	Sources       []string
	Runs          int
	Struck        map[sched.Fault]int
	NeverStruckBy []sched.Fault
}

// Condition is sim.Condition.
type Condition struct {
	Name string
	Runs int
}

// kinds are those that can strike some call.
func (c Coverage) kinds() (kinds []sched.Fault) {
	for _, call := range c.Calls {
		kinds = slices.AppendSeq(append(kinds, call.NeverStruckBy...), maps.Keys(call.Struck))
	}
	slices.Sort(kinds)
	return slices.Compact(kinds)
}

func (c Coverage) String() string {
	text := trace.Plural(len(c.Calls), "call")
	if len(c.Calls) == maxCalls {
		text += " or more"
	}
	if kinds := c.kinds(); len(kinds) > 0 {
		text += fmt.Sprintf(", %s; a reply was lost in %s, a session in %d", c.gaps(), trace.Plural(c.LostReply, "run"), c.LostSession)
	}
	if len(c.Sometimes) > 0 {
		rarest := slices.MinFunc(c.Sometimes, func(a, b Condition) int { return a.Runs - b.Runs })
		text += fmt.Sprintf("; the rarest condition, %q, came true in %s", rarest.Name, trace.Plural(rarest.Runs, "run"))
	}
	return text
}

// gaps counts the calls that some fault never struck, and names the one that most did not.
func (c Coverage) gaps() string {
	missed := slices.DeleteFunc(slices.Clone(c.Calls), func(call Call) bool { return len(call.NeverStruckBy) == 0 })
	if len(missed) == 0 {
		return "each struck by every kind of fault that can"
	}
	worst := slices.MaxFunc(missed, func(a, b Call) int { return len(a.NeverStruckBy) - len(b.NeverStruckBy) })
	var kinds []string
	for _, kind := range worst.NeverStruckBy {
		kinds = append(kinds, kind.String())
	}
	if len(worst.Struck) == 0 {
		kinds = []string{"any"}
	}
	return fmt.Sprintf("%d not struck by every kind of fault (%s not by %s)", len(missed), worst.Call, strings.Join(kinds, ", "))
}

// Rows are the cells of the table of calls, with its heading first.
func (c Coverage) Rows() [][]string {
	kinds := c.kinds()
	rows := [][]string{{"call", "source", "runs"}}
	for _, kind := range kinds {
		rows[0] = append(rows[0], kind.String())
	}
	for _, call := range c.Calls {
		row := []string{call.Call, strings.Join(call.Sources, " "), strconv.Itoa(call.Runs)}
		for _, kind := range kinds {
			cell := countOrNever(call.Struck[kind])
			if call.Struck[kind] == 0 && !slices.Contains(call.NeverStruckBy, kind) {
				cell = "-"
			}
			row = append(row, cell)
		}
		rows = append(rows, row)
	}
	for _, condition := range c.Sometimes {
		rows = append(rows, []string{fmt.Sprintf("sometimes %q", condition.Name), "", countOrNever(condition.Runs)})
	}
	return rows
}

func countOrNever(n int) string {
	if n == 0 {
		return "never"
	}
	return strconv.Itoa(n)
}

// Table is Rows as text. The call comes last, since it can be long.
func (c Coverage) Table() string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	rows := c.Rows()
	for _, row := range rows {
		cells := make([]string, len(rows[0]))
		copy(cells, row[1:])
		cells[len(cells)-1] = row[0]
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	table.Flush()
	return text.String()
}

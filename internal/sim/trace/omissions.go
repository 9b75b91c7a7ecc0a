package trace

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/machine"
	"github.com/zksim/zksim/internal/sim/rules"
	"github.com/zksim/zksim/internal/sim/sched"
)

// What a trace leaves out, and the lines that say so.

// Cycle finds the stretch that repeats, to the end of items, for at least half
// of them. With no such stretch, start is their number.
func Cycle[T any](items []T, alike func(a, b T) bool) (start, period int) {
	const longest, fewestRounds = 2000, 4
	for period = 1; period <= min(longest, len(items)/2/fewestRounds); period++ {
		start = len(items) - period
		for start > 0 && alike(items[start-1], items[start-1+period]) {
			start--
		}
		if start <= len(items)/2 {
			return start, period
		}
	}
	return len(items), 0
}

// foldRepeats cuts off the end of a run that was going round in circles.
func foldRepeats(steps []Step, err error) (shown []Step, note string) {
	const fewest = 20 // steps that are worth a line
	blame, ok := errors.AsType[*judge.Blame](err)
	if !errors.Is(err, judge.ErrLivelock) && !errors.Is(err, rules.ErrBroken) && (!ok || blame.Role != judge.EventualRole) || len(steps) <= fewest {
		return steps, ""
	}
	forms := make([]string, len(steps))
	for i, s := range steps {
		forms[i] = s.who() + " " + s.Source + " " + form.Of(s.Text)
	}
	until := steps[len(steps)-1].Time.Round(time.Millisecond)
	start, period := Cycle(forms, func(a, b string) bool { return a == b })
	if period > 0 && (period <= fewest || !errors.Is(err, rules.ErrBroken)) {
		return steps[:start+period], fmt.Sprintf("Steps %d to %d then repeat, %d times by %v.\n", start+1, start+period, (len(steps)-start)/period-1, until)
	}
	end, seen := 0, make(map[string]bool)
	for i, text := range forms {
		if steps[i].Kind == sched.StepFault {
			clear(seen)
		}
		if !seen[text] {
			seen[text], end = true, i+1
		}
	}
	if len(steps)-end < fewest {
		return steps, ""
	}
	return steps[:end], fmt.Sprintf("%d more steps follow by %v. Each is like one above.\n", len(steps)-end, until)
}

// whoIsLeftOut names the processes that shrinking has retired.
func whoIsLeftOut(scene sched.Scene) string {
	var names []string
	for _, p := range scene.Participants() {
		switch {
		case p.Retired && p.State != machine.Booting:
			names = append(names, "the later rounds of "+OneLine(p.Name))
		case p.Retired:
			names = append(names, OneLine(p.Name))
		}
	}
	if names == nil {
		return ""
	}
	return fmt.Sprintf("Left out, since it fails with or without them: %s.\n", strings.Join(names, ", "))
}

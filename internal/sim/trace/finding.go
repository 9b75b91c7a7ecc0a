package trace

import (
	"fmt"
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/protocol/describe"
	"github.com/zksim/zksim/internal/sim/rules"
)

// locate gives the index of the step at which a rule has been broken, and the user's line if that is known.
func (r *Recorder) locate(call rules.Call) (step int, line string) {
	step = min(r.NumberOf(call.Step), len(r.steps)) - 1
	if call.HasArrived {
		return step, r.steps[step].Source
	}
	isIt := func(made *madeCall) bool {
		return made.Machine == call.Process && !made.HasArrived && made.step >= step-1 && strings.Contains(made.Text, describe.Path(call.Path))
	}
	if i := slices.IndexFunc(r.lost.all, isIt); i >= 0 {
		return r.lost.all[i].step, r.lost.all[i].line()
	}
	return step, ""
}

// pointAt adds that place to the error, and returns how many steps must be shown.
func (r *Recorder) pointAt(f *rules.Finding, report *Report) (needed int) {
	step, line := r.locate(f.Call)
	if line != "" {
		line = ", " + line
	}
	report.Err = fmt.Errorf("%w (step %d%s)", report.Err, step+1, line)
	return step + 1
}

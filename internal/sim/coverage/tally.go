package coverage

import (
	"cmp"
	"slices"
	"strings"

	"github.com/zksim/zksim/internal/protocol/form"
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/sched"
)

// maxCalls bounds the table, for a program whose names have no form.
const maxCalls = 500

// maxTurns is how many replies before a call are told apart.
const maxTurns = 8

// Tally is the zero value at first.
type Tally struct {
	runs                   int
	calls                  map[form.Hash]*tallied
	lostReply, lostSession int
	discoveries            int
	replies                [256]form.Hash // the latest of each process in a run
	conditions             []Condition
}

type tallied struct {
	text            string // empty until it has been named
	sources         []string
	runs, latestRun int
	byOthers        bool        // than drivers
	after           []form.Hash // replies, in runs that were named
	struck          sched.FaultCounts
}

// Add counts a run. It reports whether that made a call which a [Namer] has to see.
func (t *Tally) Add(o *sched.Outcome) (isNew bool) {
	t.runs++
	if o.LostReply {
		t.lostReply++
	}
	if o.LostSession {
		t.lostSession++
	}
	t.addGoals(o.Goals)
	clear(t.replies[:])
	for i := range o.Choices {
		switch c := &o.Choices[i]; {
		case c.Site.Call == 0:
		case c.Kind == sched.StepReply:
			t.replies[int(c.Who)%len(t.replies)] = c.Site.Form
		default:
			isNew = t.addRequest(c, slices.Contains(o.Drivers, c.Who), isNew)
		}
	}
	if isNew {
		t.discoveries++
	}
	for _, strike := range o.Strikes {
		if call := t.call(strike.Call); call != nil {
			call.struck[strike.Fault]++
		}
	}
	return isNew
}

// addRequest reports whether its run is to be named. A call that follows a new reply may well
// come from another line, but such runs are only a fiftieth of all.
func (t *Tally) addRequest(c *sched.Choice, byDriver, isNew bool) bool {
	call := t.call(c.Site.Call)
	if call == nil {
		return isNew
	}
	isNew = isNew || call.runs == 0
	call.byOthers = call.byOthers || !byDriver
	if call.latestRun < t.runs {
		call.runs, call.latestRun = call.runs+1, t.runs
	}
	previous := t.replies[int(c.Who)%len(t.replies)]
	mayName := isNew || t.discoveries <= t.runs/50
	if mayName && len(call.after) < maxTurns && !slices.Contains(call.after, previous) {
		call.after = append(call.after, previous)
		return true
	}
	return isNew
}

// call is nil for a new one, once the table is full.
func (t *Tally) call(key form.Hash) *tallied {
	call := t.calls[key]
	if call == nil && len(t.calls) < maxCalls {
		if t.calls == nil {
			t.calls = make(map[form.Hash]*tallied)
		}
		call = new(tallied)
		t.calls[key] = call
	}
	return call
}

// addGoals counts a name once, however many conditions have it.
func (t *Tally) addGoals(goals []judge.Goal) {
	for i, goal := range goals {
		at := slices.IndexFunc(t.conditions, func(c Condition) bool { return c.Name == goal.Name })
		if at < 0 {
			at, t.conditions = len(t.conditions), append(t.conditions, Condition{Name: goal.Name})
		}
		if goal.Reached && !slices.Contains(goals[:i], goal) {
			t.conditions[at].Runs++
		}
	}
}

// Coverage has the calls that have been named, in the order of their sources.
func (t *Tally) Coverage(kinds []sched.Fault) Coverage {
	c := Coverage{LostReply: t.lostReply, LostSession: t.lostSession, Sometimes: slices.Clone(t.conditions)}
	for _, call := range t.calls {
		if call.text != "" {
			c.Calls = append(c.Calls, call.summary(kinds))
		}
	}
	slices.SortFunc(c.Calls, func(a, b Call) int {
		return cmp.Or(slices.CompareFunc(a.Sources, b.Sources, compareSources), cmp.Compare(a.Call, b.Call), cmp.Compare(a.Runs, b.Runs))
	})
	return c
}

func (t *tallied) summary(kinds []sched.Fault) Call {
	call := Call{t.text, slices.SortedFunc(slices.Values(t.sources), compareSources), t.runs, make(map[sched.Fault]int), []sched.Fault{}}
	for _, kind := range kinds {
		if t.struck[kind] > 0 {
			call.Struck[kind] = t.struck[kind]
		} else if t.byOthers || kind.HitsMembers() {
			call.NeverStruckBy = append(call.NeverStruckBy, kind)
		}
	}
	return call
}

// compareSources puts a.go:9 before a.go:10.
func compareSources(a, b string) int {
	fileA, _, _ := strings.Cut(a, ":")
	fileB, _, _ := strings.Cut(b, ":")
	return cmp.Or(cmp.Compare(fileA, fileB), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

package sim

import (
	"time"

	"github.com/zksim/zksim/internal/sim/sched"
	"github.com/zksim/zksim/internal/sim/trace"
)

// Failure is a run that went wrong, shrunk.
type Failure struct {
	Err   error  // wraps what the process or check returned, or one of this package's errors
	Token string // for Replay
	Trace Trace

	Tree         string // as the run left it
	Details      string // who waits for what, or the stacks concerned
	FoundSteps   int    // the length of the run before it was shrunk
	ShrinkCutoff string // why shrinking stopped before it had tried everything, if it did
}

func newFailure(r *trace.Report) *Failure {
	f := &Failure{Err: r.Err, Token: r.Token, Tree: r.Tree, Details: r.Details, FoundSteps: r.FoundSteps, ShrinkCutoff: r.ShrinkCutoff}
	for _, step := range r.Steps {
		f.Trace = append(f.Trace, Step(step))
	}
	return f
}

func (f *Failure) report() *trace.Report {
	return &trace.Report{
		Err: f.Err, Token: f.Token, Steps: f.Trace.steps(), Tree: f.Tree, Details: f.Details,
		FoundSteps: f.FoundSteps, ShrinkCutoff: f.ShrinkCutoff,
	}
}

// String is the whole report.
func (f *Failure) String() string { return f.report().String() }

// HTML is the report as one web page that loads nothing else: a lane for each
// process and server, and the tree at the selected step.
func (f *Failure) HTML() []byte { return trace.Page(f.report(), "", nil) }

// Trace is the steps of a run.
type Trace []Step

func (t Trace) steps() []trace.Step {
	steps := make([]trace.Step, len(t))
	for i, step := range t {
		steps[i] = trace.Step(step)
	}
	return steps
}

// String gives one numbered line for each step.
func (t Trace) String() string { return trace.Text(t.steps()) }

// Step is one thing that happened. Long ids in node names are shortened, as in <a1>.
type Step struct {
	Time    time.Duration `json:"time"` // virtual, since the run began
	Kind    StepKind      `json:"kind"`
	Process string        `json:"process,omitempty"` // empty for the server's own steps
	Server  string        `json:"server,omitempty"`  // that takes part, or the process that was dialled
	Text    string        `json:"text"`
	Source  string        `json:"source,omitempty"` // file and line
	Notes   []string      `json:"notes,omitempty"`  // from Process.Logf, calls that reached no server and, under Main, all that was printed
	Tree    string        `json:"-"`                // after the step; only for the first and the last 500
}

// StepKind says what happens in a step.
type StepKind = sched.StepKind

// The kinds of step.
const (
	StepResume  StepKind = sched.StepResume  // a goroutine starts or wakes
	StepRequest StepKind = sched.StepRequest // the server takes a request
	StepReply   StepKind = sched.StepReply   // a client takes a reply, an event or the end of its connection
	StepApply   StepKind = sched.StepApply   // a member catches up by one write
	StepTime    StepKind = sched.StepTime    // time passes, until something comes of it
	StepFault   StepKind = sched.StepFault
)

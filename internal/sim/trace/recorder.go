// Package trace turns the events of a run into a report, as text or as a web page.
package trace

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/zksim/zksim/internal/protocol/describe"
	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/judge"
	"github.com/zksim/zksim/internal/sim/rules"
	"github.com/zksim/zksim/internal/sim/sched"
)

const (
	treesKept = 500
	treeLines = 100
	notesKept = 40 // for each step
)

// Recorder is the sched.Observer that writes a run down. Only the run that is reported has one.
type Recorder struct {
	length  int // of the run, in choices
	steps   []Step
	firsts  []int // for each choice, the index of its first step
	sources sourceCache
	lost    lostCalls
	owners  map[int64]string
	tree    string
	waits   string
	leftOut string

	mu       sync.Mutex // guards these
	notes    []string
	finished bool
}

// NewRecorder is for a run that is expected to make so many choices.
func NewRecorder(length int) *Recorder {
	return &Recorder{length: length}
}

// Chosen is for sched.Observer.
func (r *Recorder) Chosen() { r.firsts = append(r.firsts, len(r.steps)) }

// Happened is for sched.Observer.
func (r *Recorder) Happened(scene sched.Scene, e sched.Event) {
	step := Step{Time: scene.Now(), Kind: e.Kind, Text: eventText(e), Source: r.sources.of(scene, e)}
	if e.Process != sched.Nobody {
		step.Process = OneLine(scene.Participants()[e.Process].Name)
	}
	if e.Member != sched.Nobody {
		step.Server = serverName(scene, e.Member)
	}
	if e.Peer != sched.Nobody {
		step.Server = OneLine(scene.Participants()[e.Peer].Name)
	}
	if e.Kind == sched.StepReply && e.Member != sched.Nobody {
		r.lost.noteAnswer(e.Process)
	}
	r.steps = append(r.steps, step)
}

func eventText(e sched.Event) string {
	switch {
	case e.Kind == sched.StepFault:
		return "FAULT " + e.Text
	case e.Kind != sched.StepResume:
		return e.Text
	case e.Backoff != nil && *e.Backoff == 0:
		return "is to start again at once"
	case e.Backoff != nil:
		return fmt.Sprintf("is to start again after %v", *e.Backoff)
	case e.Starts:
		return strings.TrimSpace("starts " + OneLine(e.Text))
	case e.Slept > 0:
		return fmt.Sprintf("wakes after %v", e.Slept)
	}
	return cmp.Or(OneLine(e.Text), "goes on")
}

func serverName(scene sched.Scene, member int) string {
	if scene.Setting().Members == 1 {
		return "server"
	}
	return "server " + strconv.Itoa(member)
}

// Note is for sched.Observer.
func (r *Recorder) Note(process, text string, stack []uintptr) {
	if stack != nil {
		text += "  (" + placeAndSource(goruntime.FramesOf(stack)) + ")"
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.finished {
		r.notes = append(r.notes, OneLine(process+": "+text))
	}
}

// StepEnded is for sched.Observer. It adds what only the step's end shows.
func (r *Recorder) StepEnded(scene sched.Scene) {
	r.lost.look(scene, max(len(r.steps)-1, 0))
	if len(r.steps) == 0 {
		return
	}
	r.mu.Lock()
	last := &r.steps[len(r.steps)-1]
	last.Notes, r.notes = append(last.Notes, r.notes...), nil
	if len(last.Notes) > notesKept { // A process may log for a day while no step is taken.
		last.Notes = slices.Replace(last.Notes, notesKept/2, len(last.Notes)-notesKept/2+1, "...")
	}
	r.mu.Unlock()
	if len(r.steps) <= treesKept || r.length-len(r.firsts) < treesKept { // The end may be folded away.
		tree := r.treeOf(scene)
		for i := r.firsts[len(r.firsts)-1]; i < len(r.steps); i++ {
			r.steps[i].Tree = tree
		}
	}
}

// treeOf names each session by its process.
func (r *Recorder) treeOf(scene sched.Scene) string {
	r.owners = make(map[int64]string)
	for _, p := range scene.Participants() {
		for _, session := range p.Sessions {
			r.owners[session] = OneLine(p.Name)
		}
	}
	return abridge(scene.Cluster().DescribeTree(func(session int64) string {
		if owner, known := r.owners[session]; known {
			return "of " + owner
		}
		return describe.Session(session)
	}))
}

func abridge(tree string) string {
	lines := slices.Collect(strings.Lines(tree))
	if len(lines) <= treeLines {
		return tree
	}
	return fmt.Sprintf("%s... and %d more nodes\n", strings.Join(lines[:treeLines], ""), len(lines)-treeLines)
}

// Finished is for sched.Observer.
func (r *Recorder) Finished(scene sched.Scene, err error) {
	r.StepEnded(scene)
	if len(r.steps) > 0 {
		r.lost.addNotes(scene, r.steps)
	}
	r.tree, r.leftOut = r.treeOf(scene), whoIsLeftOut(scene)
	if errors.Is(err, judge.ErrStuck) {
		r.waits = whoWaits(scene, errors.Is(err, judge.ErrLivelock))
	} else if b, ok := errors.AsType[*judge.Blame](err); ok && b.Role == judge.EventualRole {
		r.waits = whoHasNotStopped(scene)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.finished = true
}

// NumberOf is the number in the trace of the choice with the given index.
func (r *Recorder) NumberOf(choice int) int {
	if choice < len(r.firsts) {
		return r.firsts[choice] + 1
	}
	return len(r.steps) + 1
}

// fill puts the trace in report, in a form that is the same for each replay.
func (r *Recorder) fill(report *Report) {
	ids := newShortIDs(r.owners)
	needed := 0
	if f, ok := errors.AsType[*rules.Finding](report.Err); ok && len(r.steps) > 0 {
		needed = r.pointAt(f, report)
	}
	steps, folded := foldRepeats(r.steps, report.Err)
	if len(steps) < needed {
		steps, folded = r.steps[:needed], fmt.Sprintf("%s follow.\n", Plural(len(r.steps)-needed, "more step"))
	}
	report.Steps = steps
	for i := range report.Steps {
		s := &report.Steps[i]
		s.Text, s.Tree = ids.shorten(s.Text), ids.shorten(s.Tree)
		for j, note := range s.Notes {
			s.Notes[j] = ids.shorten(note)
		}
	}
	report.Tree, report.Details = ids.shorten(r.tree), folded+r.leftOut+ids.shorten(r.waits)+report.Details
}

package trace

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/zksim/zksim/internal/sim/goruntime"
	"github.com/zksim/zksim/internal/sim/sched"
	"github.com/zksim/zksim/internal/sim/zksteer"
)

// maxLostCallDumps bounds the stack dumps that a run spends on finding the lines of stock clients' calls.
const maxLostCallDumps = 2000

// lostCalls finds the calls that no server takes up, and that so are in no step. The zero value is ready.
type lostCalls struct {
	all   []*madeCall
	dumps int
	// waiting has the lines at which a process is known to wait for a stock client.
	waiting map[int]map[string]*madeCall
}

// madeCall is a call that may turn out to be lost.
type madeCall struct {
	*zksteer.Call
	step     int // the index of the latest, as it was made
	source   string
	isQueued bool // it is known only by a goroutine that waits in a stock client
	isShown  bool // by a step, or by another madeCall
}

// look follows a step, and each look at the run while time passes.
func (l *lostCalls) look(scene sched.Scene, step int) {
	if l.waiting == nil {
		l.waiting = make(map[int]map[string]*madeCall)
	}
	calls := scene.Cluster().NewCalls()
	for i, call := range calls {
		made := &madeCall{Call: call, step: step}
		switch {
		case call.IsGivenUp:
			l.noteGiveUp(made)
			continue
		case call.Stack != nil || isGivenUpIn(calls[i:], call.Machine): // Those who wait now may have made other calls.
		case l.isWorthADump(scene, call) && l.mayDump():
			made.source = stockCaller(scene.Goroutines(call.Machine))
			l.noteSent(call.Machine, made.source)
		}
		l.all = append(l.all, made)
	}
	for process := range scene.Participants() {
		if scene.Cluster().MayQueueCalls(process) && l.mayDump() {
			l.findQueued(scene, process, step)
		}
	}
}

func isGivenUpIn(calls []*zksteer.Call, process int) bool {
	return slices.ContainsFunc(calls, func(c *zksteer.Call) bool { return c.IsGivenUp && c.Machine == process })
}

// noteGiveUp is for a caller that may have come and gone between two looks.
func (l *lostCalls) noteGiveUp(made *madeCall) {
	line := made.line()
	sent := slices.IndexFunc(l.all, func(c *madeCall) bool {
		return c.step == made.step && c.Machine == made.Machine && c.Stack == nil && c.source == "" && !c.HasArrived
	})
	_, isKnown := l.waiting[made.Machine][line]
	delete(l.waiting[made.Machine], line)
	switch {
	case isKnown:
	case sent >= 0:
		l.all[sent].source = line
	default:
		made.Text = stockMethod(goruntime.FramesOf(made.Stack))
		l.all = append(l.all, made)
	}
}

// isWorthADump keeps most of a long run's dumps for the calls that are held up.
func (l *lostCalls) isWorthADump(scene sched.Scene, call *zksteer.Call) bool {
	return l.dumps < maxLostCallDumps/8 || !slices.Contains(scene.Cluster().CallsAboutToArrive(), call)
}

func (l *lostCalls) mayDump() bool {
	l.dumps++
	return l.dumps <= maxLostCallDumps
}

// noteSent is told of a call that has left a stock client's queue.
func (l *lostCalls) noteSent(process int, source string) {
	if l.waiting[process] == nil {
		l.waiting[process] = make(map[string]*madeCall)
	}
	for line := range strings.SplitSeq(source, eitherSource) {
		if queued := l.waiting[process][line]; queued != nil {
			queued.isShown = true
		}
		l.waiting[process][line] = nil
	}
}

// noteAnswer lets the next call from the same line count as a new one.
func (l *lostCalls) noteAnswer(process int) {
	maps.DeleteFunc(l.waiting[process], func(_ string, queued *madeCall) bool { return queued == nil })
}

func (l *lostCalls) findQueued(scene sched.Scene, process, step int) {
	methods := stockMethodsByLine(scene.Goroutines(process))
	waiting := make(map[string]*madeCall)
	for _, line := range slices.Sorted(maps.Keys(methods)) {
		made, isKnown := l.waiting[process][line]
		if !isKnown {
			call := &zksteer.Call{Machine: process, Text: methods[line]}
			made = &madeCall{Call: call, step: step, source: line, isQueued: true}
			l.all = append(l.all, made)
		}
		waiting[line] = made
	}
	l.waiting[process] = waiting
}

// stockMethodsByLine names the method of a stock client in which each of the user's lines waits.
func stockMethodsByLine(all []goruntime.Goroutine) map[string]string {
	methods := make(map[string]string)
	for _, g := range slices.DeleteFunc(all, overlapsForLibrary) {
		frames := g.Frames()
		if method, line := stockMethod(frames), source(frames); method != "" && line != "" {
			methods[line] = max(method, methods[line]) // Of two at one line, it must not matter which is listed first.
		}
	}
	return methods
}

// stockMethod is the outermost on a stack, or empty.
func stockMethod(frames []goruntime.Frame) (method string) {
	for _, f := range frames {
		if name, ok := zksteer.StockCallIn(f.Function); ok {
			method = name
		}
	}
	return method
}

// addNotes follows the end of the run. Calls that are alike share a note.
func (l *lostCalls) addNotes(scene sched.Scene, steps []Step) {
	type sameNote struct {
		step, process int
		text, source  string
	}
	aboutToArrive, participants := scene.Cluster().CallsAboutToArrive(), scene.Participants()
	noted := make(map[sameNote]bool)
	for _, made := range l.all {
		if made.HasArrived || made.isShown || slices.Contains(aboutToArrive, made.Call) {
			continue
		}
		key := sameNote{made.step, made.Machine, made.Text, made.line()}
		if noted[key] {
			continue
		}
		noted[key] = true
		if step := &steps[made.step]; len(step.Notes) < 2*notesKept {
			step.Notes = append(step.Notes, OneLine(participants[made.Machine].Name+": "+made.String()))
		}
	}
}

func (c *madeCall) String() string {
	var text string
	switch {
	case c.isQueued:
		text = c.Text + " waits in the client, with no working connection"
	case c.IsGivenUp:
		text = c.Text + " is given up with no answer"
	case c.WasHeld:
		text = fmt.Sprintf("%s, called at %v, waits at a server behind another request", c.Text, c.At.Truncate(time.Millisecond))
	default:
		text = fmt.Sprintf("%s, called at %v, never reaches a server", c.Text, c.At.Truncate(time.Millisecond))
	}
	line := c.line()
	if line == "" {
		return text
	}
	return text + "  (" + line + ")"
}

func (c *madeCall) line() string {
	if c.Stack == nil {
		return c.source
	}
	return source(goruntime.FramesOf(c.Stack))
}

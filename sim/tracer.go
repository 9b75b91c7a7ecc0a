package sim

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/zksim/zksim/zkmem"
)

const (
	treesKept = 500
	treeLines = 100
)

// tracer writes down a run. Only the run that is reported has one.
type tracer struct {
	mu       sync.Mutex
	steps    Trace
	firsts   []int // for each choice, the index of its first step
	notes    []string
	owners   map[int64]*Process // by goroutine
	sessions map[int64]string   // whose they are
	ids      map[string]string
	tree     string
	waits    string
	finished bool
}

func (t *tracer) note(text string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.finished {
		t.notes = append(t.notes, oneLine(text))
	}
}

// meet notes that the calling goroutine is p's.
func (t *tracer) meet(p *Process) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.owners == nil {
		t.owners = make(map[int64]*Process)
	}
	t.owners[goroutineID()] = p
}

// numberOf is the number in the trace of the choice with the given index.
func (t *tracer) numberOf(choice int) int {
	if choice < len(t.firsts) {
		return t.firsts[choice] + 1
	}
	return len(t.steps) + 1
}

func (r *run) serverName(member int) string {
	if r.members == 1 {
		return "server"
	}
	return "server " + strconv.Itoa(member)
}

func (t *tracer) add(r *run, s Step) {
	s.Time, s.Process = r.now, oneLine(s.Process)
	t.steps = append(t.steps, s)
}

func (t *tracer) beginStep(r *run, s step, o *option) {
	t.firsts = append(t.firsts, len(t.steps))
	entry := Step{Kind: s.kind}
	if s.kind == StepTime {
		return
	} else if s.actor() < membersFrom {
		entry.Process = r.processes[s.who].name
	}
	switch {
	case s.kind == StepFault:
		if entry.Text = "FAULT " + r.faultText(s); s.fault == Failover {
			entry.Server = r.serverName(int(s.who))
		}
	case s.kind != StepResume:
		entry.Server, entry.Text = r.serverName(o.move.Member), r.net.Describe(*o.move)
		if entry.Source = source(framesOf(o.move.Callers())); o.move.Callers() == nil && s.kind == StepRequest && o.move.IsCall() {
			entry.Source = t.stockCaller(r, r.processes[s.who])
		}
	case o.waiter.start != nil:
		entry.Text = strings.TrimSpace("starts " + oneLine(o.waiter.name))
	case o.waiter.slept > 0:
		entry.Text, entry.Source = fmt.Sprintf("wakes after %v", o.waiter.slept), source(framesOf(o.waiter.callers))
	default:
		entry.Text, entry.Source = "goes on", source(framesOf(o.waiter.callers))
	}
	t.add(r, entry)
}

// stockCaller finds the line behind a stock client's request, which another
// goroutine has sent: it is where the process's one caller is blocked.
func (t *tracer) stockCaller(r *run, p *Process) string {
	var sources []string
	for _, g := range t.goroutinesOf(r, p) {
		if strings.Contains(g.stack, "zk.(*Conn).request") || strings.Contains(g.stack, "zk.(*Conn).Close") || strings.Contains(g.stack, "zkclient.") {
			sources = append(sources, source(g.frames()))
		}
	}
	slices.Sort(sources)
	return strings.Join(slices.DeleteFunc(slices.Compact(sources), func(s string) bool { return s == "" }), " or ")
}

// goroutinesOf returns p's goroutines, and those that they have started.
func (t *tracer) goroutinesOf(r *run, p *Process) []goroutine {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(inBubble(r.bubble), func(g goroutine) bool {
		return t.owners[g.id] != p && t.owners[g.creator()] != p
	})
}

func (r *run) faultText(s step) string {
	switch s.fault {
	case Disconnect:
		if lost := r.processes[s.who].host.InFlight(); len(lost) > 0 {
			return "disconnect, which loses " + strings.Join(lost, " and ")
		}
	case Delay:
		return fmt.Sprintf("delay: its %s stall for %v", s.ways, s.span)
	case Partition:
		return fmt.Sprintf("partition: its %s do not get through for %v", s.ways, s.span)
	case Failover:
		if r.members > 1 && r.net.Server().Leader() == int(s.who) {
			return fmt.Sprintf("failover: the leader stops for %v", s.span)
		}
		return fmt.Sprintf("failover: it stops for %v", s.span)
	case Pause:
		return fmt.Sprintf("pause for %v", s.span)
	case Expire:
		return "expire: the server ends its session"
	}
	return s.fault.String()
}

func (t *tracer) healed(r *run, s step) {
	switch s.fault {
	case Failover:
		t.add(r, Step{Kind: StepTime, Server: r.serverName(int(s.who)), Text: "is back"})
	case Pause:
		t.add(r, Step{Kind: StepTime, Process: r.processes[s.who].name, Text: "the pause ends"})
	default:
		t.add(r, Step{Kind: StepTime, Process: r.processes[s.who].name, Text: fmt.Sprintf("the %v of its %v ends", s.fault, s.ways)})
	}
}

func (t *tracer) rang(r *run, alarms []zkmem.Alarm) {
	for _, a := range alarms {
		entry := Step{Kind: StepTime, Text: a.Text}
		if a.Host != nil {
			entry.Process = r.processes[a.Host.Index()].name
		} else {
			entry.Server = r.serverName(max(r.net.Server().Leader(), 0))
		}
		t.add(r, entry)
	}
}

// endStep adds what only the step's end shows.
func (t *tracer) endStep(r *run) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.steps) == 0 {
		return
	}
	last := &t.steps[len(t.steps)-1]
	last.Notes, t.notes = append(last.Notes, t.notes...), nil
	if replay, ok := r.chooser.(*replayer); ok && replay.token.length-len(r.choices) < treesKept {
		tree := abridge(r.net.Server().Tree())
		for i := len(t.steps) - 1; i >= t.firsts[len(t.firsts)-1]; i-- {
			t.steps[i].Tree = tree
		}
	}
}

func abridge(tree string) string {
	lines := slices.Collect(strings.Lines(tree))
	if len(lines) <= treeLines {
		return tree
	}
	return fmt.Sprintf("%s... and %d more nodes\n", strings.Join(lines[:treeLines], ""), len(lines)-treeLines)
}

func (t *tracer) finish(r *run) {
	t.endStep(r)
	t.tree = abridge(r.net.Server().Tree())
	t.sessions = make(map[int64]string)
	for _, p := range r.processes {
		for _, session := range p.host.State().Sessions {
			t.sessions[session] = oneLine(p.name)
		}
	}
	if errors.Is(r.err, ErrStuck) && !errors.Is(r.err, errLivelock) {
		t.waits = t.whoWaits(r)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.finished = true
}

// fill puts the trace in f, in a form that is the same for each replay.
func (t *tracer) fill(f *Failure) {
	t.ids = make(map[string]string)
	f.Trace = t.steps
	for i := range f.Trace {
		s := &f.Trace[i]
		s.Text, s.Tree = t.shorten(s.Text), t.shorten(s.Tree)
		for j, note := range s.Notes {
			s.Notes[j] = t.shorten(note)
		}
	}
	f.Tree, f.Details = t.shorten(t.tree), t.shorten(t.waits)+f.Details
}

var idPattern = regexp.MustCompile(`session 0x[0-9a-f]+|[0-9a-f]{32}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}`)

// shorten names a session by its process, an id from UniqueID by its process
// and number, and a random id by the order in which they appear.
func (t *tracer) shorten(text string) string {
	return idPattern.ReplaceAllStringFunc(text, func(id string) string {
		hex, isSession := strings.CutPrefix(id, "session 0x")
		session, _ := strconv.ParseInt(hex[:min(len(hex), 16)], 16, 64)
		owner, known := t.sessions[session]
		switch {
		case isSession && known:
			return "session of " + owner
		case isSession:
			return id
		case known:
			number, _ := strconv.ParseUint(id[16:], 16, 64)
			return fmt.Sprintf("<%s%d>", owner, number)
		case t.ids[id] == "":
			t.ids[id] = fmt.Sprintf("<id%d>", len(t.ids)+1)
		}
		return t.ids[id]
	})
}
